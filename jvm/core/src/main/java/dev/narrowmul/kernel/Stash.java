package dev.narrowmul.kernel;

import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Supplier;

/** A bounded store of reusable objects. Unlike a thread-local, it does not grow with the number of virtual threads. */
public final class Stash<T> {
    private final AtomicReferenceArray<T> slots;
    private final Supplier<T> factory;

    public Stash(int capacity, Supplier<T> factory) {
        this.slots = new AtomicReferenceArray<>(capacity);
        this.factory = factory;
    }

    public T take() {
        for (int i = 0; i < slots.length(); i++) {
            T item = slots.get(i);
            if (item != null && slots.compareAndSet(i, item, null)) return item;
        }
        return factory.get();
    }

    public void give(T item) {
        for (int i = 0; i < slots.length(); i++) {
            if (slots.get(i) == null && slots.compareAndSet(i, null, item)) return;
        }
    }

    public void clear() {
        for (int i = 0; i < slots.length(); i++) slots.set(i, null);
    }
}
