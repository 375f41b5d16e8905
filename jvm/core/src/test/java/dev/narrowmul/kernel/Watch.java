package dev.narrowmul.kernel;

import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.function.Consumer;

/** Lets tests see the kernels that run. */
public final class Watch {
    private Watch() {}

    /** Tells {@code observer} the name of each kernel that {@code action} runs, on the thread that runs it. */
    public static void during(Runnable action, Consumer<String> observer) {
        Kernel.observer = observer;
        try {
            action.run();
        } finally {
            Kernel.observer = null;
        }
    }

    public static Set<String> kernels(Runnable action) {
        Set<String> names = new ConcurrentSkipListSet<>();
        during(action, names::add);
        return names;
    }
}
