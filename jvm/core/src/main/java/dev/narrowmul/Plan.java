package dev.narrowmul;

/**
 * What an engine would do with a call.
 *
 * @param route the kernels that run
 * @param threads the most threads that share the work, the caller included
 * @param reason why, in words
 */
public record Plan(Route route, int threads, String reason) {}
