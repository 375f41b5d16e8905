// Times Checkpoint.open: java -cp 'pykernels/jars/*' bench/OpenTime.java MODEL

import dev.narrowmul.io.Checkpoint;

void main(String[] arguments) throws IOException {
    for (int round = 0; round < 10; round++) {
        long start = System.nanoTime();
        try (var model = Checkpoint.open(Path.of(arguments[0]))) {
            IO.println(model + " in " + (System.nanoTime() - start) / 1_000_000 + " ms");
        }
    }
}
