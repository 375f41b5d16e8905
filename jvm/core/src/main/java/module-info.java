/** Matrix products with narrow weights. Start at {@link dev.narrowmul.Weight} and {@link dev.narrowmul.Engine}. */
module dev.narrowmul {
    requires jdk.management;
    requires static jdk.incubator.vector;
    requires static org.jspecify;

    exports dev.narrowmul;
}
