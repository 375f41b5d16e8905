module consumer {
    requires dev.narrowmul.io;
}
