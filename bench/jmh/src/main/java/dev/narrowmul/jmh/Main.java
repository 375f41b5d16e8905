package dev.narrowmul.jmh;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.openjdk.jmh.profile.GCProfiler;
import org.openjdk.jmh.results.format.ResultFormatType;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.CommandLineOptionException;
import org.openjdk.jmh.runner.options.CommandLineOptions;
import org.openjdk.jmh.runner.options.OptionsBuilder;

/** JMH's command line, with allocation always measured and the results written as JSON. */
public final class Main {
    private Main() {}

    public static void main(String[] arguments) throws CommandLineOptionException, IOException, RunnerException {
        var given = new CommandLineOptions(arguments);
        if (given.shouldHelp() || given.shouldList() || given.shouldListWithParams()) {
            org.openjdk.jmh.Main.main(arguments);
            return;
        }
        var results = Path.of(given.getResult().orElse("build/jmh.json")).toAbsolutePath();
        Files.createDirectories(results.getParent());
        var options = new OptionsBuilder()
                .parent(given)
                .addProfiler(GCProfiler.class)
                .resultFormat(given.getResultFormat().orElse(ResultFormatType.JSON))
                .result(results.toString())
                .shouldFailOnError(true);
        new Runner(options.build()).run();
    }
}
