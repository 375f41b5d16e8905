package dev.narrowmul.pack;

import java.util.Arrays;

/**
 * GPTQ's {@code g_idx}, undone: each group's values are stored together, padded to whole blocks.
 *
 * @param order for each stored value, its index in the row as supplied; {@code k} for padding
 * @param groups for each stored block, its group
 */
public record Regrouping(int[] order, int[] groups) {
    static Regrouping of(int[] groupIndex, int groupCount, int block) {
        int[] sizes = new int[groupCount];
        for (int i = 0; i < groupIndex.length; i++) {
            int group = groupIndex[i];
            if (group < 0 || group >= groupCount) {
                throw new IllegalArgumentException(
                        "g_idx[%d] is %d, but the groups are 0 to %d".formatted(i, group, groupCount - 1));
            }
            sizes[group]++;
        }
        int[] next = new int[groupCount];
        int[] groups = new int[2 * groupCount];
        int blocks = 0;
        for (int group = 0; group < groupCount; group++) {
            next[group] = blocks * block;
            // An empty group keeps a block, so that its scale can be given back.
            for (int b = Math.max(1, Math.ceilDiv(sizes[group], block)); b > 0; b--) groups[blocks++] = group;
        }
        int[] order = new int[blocks * block];
        Arrays.fill(order, groupIndex.length);
        for (int i = 0; i < groupIndex.length; i++) order[next[groupIndex[i]]++] = i;
        return new Regrouping(order, Arrays.copyOf(groups, blocks));
    }

    int[] groupIndex(int k, int block) {
        int[] groupIndex = new int[k];
        for (int i = 0; i < order.length; i++) {
            if (order[i] < k) groupIndex[order[i]] = groups[i / block];
        }
        return groupIndex;
    }
}
