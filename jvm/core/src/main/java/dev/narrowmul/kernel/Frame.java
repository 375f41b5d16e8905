package dev.narrowmul.kernel;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** One thread's scratch memory, and the arguments of the kernel that it is about to run. Offsets are in bytes. */
public final class Frame {
    /** Panels that are multiplied side by side. */
    public static final int STRIP = 4;

    public static final int STRIP_COLUMNS = STRIP * Lanes.COUNT;
    public static final long STRIP_BYTES = STRIP * Lanes.BYTES;

    /** Staged activations lie in chunks of k. A row of a chunk is its values, its groups' sums, then their units. */
    public static final int CHUNK = 256;

    public static final int CHUNK_SHIFT = Integer.numberOfTrailingZeros(CHUNK);
    public static final int UNITS = CHUNK / 16;
    public static final int PITCH = CHUNK + 2 * UNITS;

    /** The values of a column that gemm decodes at once: a strip of them fits the first-level cache. */
    public static final int PANEL_DEPTH = 128;

    public static final long PANEL_PITCH = PANEL_DEPTH * Lanes.BYTES;

    /** The bytes that a chunk of a panel takes, for each bit of a value. */
    public static final int REACH = CHUNK * Lanes.COUNT / 8;

    /** The blocks whose scales are decoded at once. */
    public static final int WINDOW = 32;

    // Where the parts of the gains start.
    public static final int LOSSES = 16;
    public static final int FLOOR = 2 * LOSSES;

    /** The most activation rows in a task. */
    public static final int MOST_ROWS = 384;

    /** The length of a thin weight's dot products, and the distance between its decoded rows. */
    public static final int THIN_CHUNK = 2048;

    public static final long THIN_PITCH = THIN_CHUNK * 4L + 64;

    /** The decoded chunks that the scratch holds. */
    public static final int THIN_ROWS = 32;

    /** Where the offsets start in {@link #rowScales}: after a panel's scales for a chunk of the shortest blocks. */
    public static final int ROW_OFFSETS = THIN_CHUNK / 16 * Lanes.COUNT;

    // The scratch: scales from 0, then their offsets, then either panels and totals or a thin weight's rows.
    public static final long OFFSETS = (WINDOW + 1) * STRIP_BYTES;
    public static final long PANELS = 2 * OFFSETS;
    public static final long TOTALS = PANELS + PANEL_DEPTH * STRIP_BYTES;

    // Short rows are turned into panels after the thin rows. A tile's partial sums take the place of the scales.
    public static final long SHORT_PANELS = PANELS + THIN_ROWS * THIN_PITCH;
    public static final long SHORT_PANEL = CHUNK * Lanes.BYTES;
    public static final int SHORT_TILE_ROWS = 3;
    public static final long SHORT_TOTALS = 8 * SHORT_TILE_ROWS * Lanes.BYTES;

    /** The longest rows of results that a task can gather, to write them out at once. */
    public static final int GATHERED = 128;

    /** A mask that keeps the first {@code 16 - i} of 16 values starts at index {@code i}. */
    static final int[] KEEP = new int[32];

    static {
        Arrays.fill(KEEP, 0, 16, -1);
    }

    private static final MemorySegment ZEROS = Arena.global().allocate(MOST_ROWS * STRIP_BYTES, 64);

    public final MemorySegment scratch = Arena.ofAuto().allocate(SHORT_PANELS + 32 * CHUNK * 4L, 64);

    /**
     * Where a kernel reads: the first panel, the distance to the next, and how many exist. Those past the last repeat it,
     * so no edge kernel is needed. The swap kernel's panels are the weight's rows.
     */
    public MemorySegment source = scratch;

    public long sourceAt;
    public long sourcePitch;
    public int panels;

    /** For compact BF16: the headers of a chunk's tiles, and the words that raw tiles spill, from the first panel's. */
    public final int[] headers = new int[CHUNK / 8];

    public MemorySegment spill = scratch;
    public long spillAt;

    /** Values to a column; records for a scale kernel, and rows for the drain. At 0 a kernel returns at once. */
    public int depth;

    public long targetAt;
    public long scalesAt;
    public long totalsAt;

    /** Values to a chain, and log2 of the values to a scale. */
    public int group;

    public int blockShift;
    public float center;

    /** Staged activations: the first row's first value, and its first group's sum. */
    public float[] x;

    public int xAt;
    public int xPitch;
    public int sumAt;

    /** Whether the activations are int8 integers. If so, {@code pairs} may hold them two to an int. */
    public boolean rounded;

    public int[] pairs;

    /** What a staging kernel writes: the staged rows, or each block's unit. */
    public float[] out;

    /** The caller's rows, unless they are in {@link #x} or {@link #out}. Their offset and pitch are in floats. */
    public MemorySegment external = scratch;

    public long externalAt;
    public long externalPitch;
    public int rows;

    /** What each group's sum is staged times. */
    public float sumFactor;

    /** A vector of gains, then their reciprocals; then a factor that the values must survive, and its reciprocal. */
    public float[] gains;

    /** For short rows, the index of the panel's first bias. */
    public int biasAt;

    /** For the row kernels: a vector of scales for each block, then of offsets. They are indexed in floats. */
    public final float[] rowScales = new float[2 * ROW_OFFSETS];

    public final float[] bias = new float[Math.max(32, STRIP_COLUMNS)];
    public final float[] results = new float[(MOST_ROWS + 4) * GATHERED];
    public int resultsAt;
    public int resultsPitch;

    int callsToSpotCheck;

    public void read(MemorySegment segment, long at, long pitch, int count) {
        source = segment;
        sourceAt = at;
        sourcePitch = pitch;
        panels = count;
    }

    /** Points at the decoded panels in the scratch. */
    public void readPanels() {
        read(scratch, PANELS, PANEL_PITCH, panels);
    }

    /** Moves a kernel's arguments along the strip, by pairs of panels. */
    public void movePairs(int count) {
        sourceAt += 2 * count * sourcePitch;
        panels -= 2 * count;
        spillAt += 2 * count * Lanes.BYTES;
        targetAt += 2 * count * PANEL_PITCH;
        scalesAt += 2 * count * Lanes.BYTES;
        totalsAt += 2 * count * Lanes.BYTES;
    }

    public void clear(long at, long bytes) {
        MemorySegment.copy(ZEROS, 0, scratch, at, bytes);
    }

    /** Lets go of the caller's memory. */
    public void forget() {
        source = scratch;
        spill = scratch;
        external = scratch;
        x = null;
        out = null;
        pairs = null;
    }
}
