package dev.narrowmul.kernelgen;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Writes every kernel, for vectors and for scalars, and the class that finds one by name. */
public final class Main {
    static final int STRIP = 4;

    private static final String KERNEL = """
        package dev.narrowmul.kernel;

        %simport java.lang.foreign.MemorySegment;

        final class %s implements Kernel.Code {
            @Override
            public void run(Frame frame) {
        %s    }
        %s}
        """;

    private static final String VECTOR_IMPORTS = """
        import static jdk.incubator.vector.VectorOperators.*;

        import java.nio.ByteOrder;
        import jdk.incubator.vector.*;
        """;

    private static final String CATALOG = """
        package dev.narrowmul.kernel;

        final class Catalog {
            static final String NAMES = "%s";

            private Catalog() {}

            static Kernel.Code create(String name) {
                return switch (name) {
        %s            default -> throw new IllegalStateException("no kernel " + name + " was generated");
                };
            }
        }
        """;

    private Main() {}

    /** Takes one argument: the root of the source tree to write. */
    public static void main(String[] arguments) throws IOException {
        Path folder = Files.createDirectories(Path.of(arguments[0], "dev", "narrowmul", "kernel"));
        List<String> names = new ArrayList<>();
        StringBuilder cases = new StringBuilder();
        for (boolean vector : new boolean[] {true, false}) {
            for (Template template : templates(vector)) {
                String name = (vector ? "Vector" : "Scalar") + template.name();
                Body body = new Body(vector);
                template.write(body);
                String source = KERNEL.formatted(vector ? VECTOR_IMPORTS : "", name, body.text(), template.members());
                Files.writeString(folder.resolve(name + ".java"), source);
                names.add(name);
                cases.append("            case \"%s\" -> new %s();\n".formatted(name, name));
            }
        }
        Files.writeString(folder.resolve("Catalog.java"), CATALOG.formatted(String.join(" ", names), cases));
    }

    /** The core's {@code Tiles} and {@code Lanes} choose among these shapes for the CPU's registers. */
    private static List<Template> templates(boolean vector) {
        List<Template> all = new ArrayList<>();
        for (Coding coding : Coding.ALL) {
            if (!vector && coding instanceof CompactBrainFloat) continue;
            for (Finish finish : Finish.values()) {
                if (finish == Finish.PLAIN || coding.finishes().contains(finish))
                    all.add(new RowTemplate(coding, finish));
            }
            all.add(new DecodeTemplate(coding, mostRowsOverAStrip(coding) > 2 ? STRIP : STRIP / 2));
            addTiles(all, coding, vector);
            if (vector) coding.asSubnormals().ifPresent(reading -> addTiles(all, reading, true));
        }
        for (ScaleRecord record : ScaleRecord.values()) {
            for (int output = 0; output < record.outputs.length; output++) {
                all.addAll(List.of(new ScaleTemplate(record, output), new RowScaleTemplate(record, output)));
            }
        }
        int[][] dots = vector
                ? new int[][] {{16, 4, 3}, {16, 4, 2}, {16, 4, 1}, {16, 1, 3}, {8, 2, 1}, {8, 1, 2}, {4, 1, 1}}
                : new int[][] {{1, 1, 1}};
        for (int[] shape : dots) {
            all.add(new DotTemplate(shape[0], shape[1], shape[2], false));
            all.add(new DotTemplate(shape[0], shape[1], shape[2], true));
        }
        for (int passes = 1; vector && passes <= 8; passes *= 2) all.add(new ShortDotTemplate(passes));
        for (int lanes : vector ? new int[] {16, 8, 4} : new int[] {1}) {
            all.addAll(List.of(
                    new StageTemplate(lanes, false), new StageTemplate(lanes, true), new LargestTemplate(lanes)));
        }
        all.addAll(List.of(
                new RoundTemplate(false), new RoundTemplate(true), new DrainTemplate(false), new DrainTemplate(true)));
        return all;
    }

    private static void addTiles(List<Template> all, Coding coding, boolean vector) {
        int mostRows = vector ? coding.mostRows() : 3;
        for (Finish finish : coding.finishes()) {
            for (int rows = 1; rows <= mostRows; rows++) {
                if (!vector || rows <= mostRowsOverAStrip(coding))
                    all.add(new TileTemplate(coding, finish, rows, STRIP, false));
                if (vector && coding == Coding.F32 && rows <= mostRowsOverAStrip(coding))
                    all.add(new TileTemplate(coding, finish, rows, STRIP - 1, false));
                if (vector && rows > 1) all.add(new TileTemplate(coding, finish, rows, STRIP / 2, false));
            }
            if (vector && coding instanceof Coding.Codes && coding.bits() <= 4)
                all.add(new TileTemplate(coding, finish, 1, STRIP, true));
        }
    }

    /** Decoding takes registers too, and a long decoder soon fills a method. */
    private static int mostRowsOverAStrip(Coding coding) {
        return switch (coding.name()) {
            case "F32" -> 6;
            case "BF16", "U2", "U4", "U8" -> 4;
            case "F16_SMALL", "E4M3_FINITE_SUBNORMAL", "E5M2_FINITE_SUBNORMAL" -> 3;
            default -> 2;
        };
    }
}
