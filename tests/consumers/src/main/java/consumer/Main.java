package consumer;

import dev.narrowmul.Engine;
import dev.narrowmul.Info;
import dev.narrowmul.Weight;
import dev.narrowmul.io.Checkpoint;
import java.nio.file.Path;
import java.util.Arrays;

public final class Main {
    public static void main(String[] arguments) throws Exception {
        try (Checkpoint model = Checkpoint.open(Path.of("model.safetensors"));
                Weight weight = model.weight("w")) {
            System.out.println(Arrays.toString(Engine.shared().linear(new float[] {1, 1, 1}, weight)));
            System.out.println("module " + Engine.class.getModule().getName());
            System.out.println("fallback " + Info.current().fallback());
        }
    }
}
