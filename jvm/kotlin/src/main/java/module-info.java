/** The Kotlin API of Narrowmul. */
module dev.narrowmul.kotlin {
    requires transitive dev.narrowmul;
    requires transitive dev.narrowmul.io;
    requires transitive kotlin.stdlib;
    requires transitive kotlinx.coroutines.core;

    exports dev.narrowmul.kotlin;
}
