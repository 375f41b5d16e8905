// The tasks `lint` and `format`: palantir-java-format for Java, ktlint for Kotlin and for build scripts.

val libs = the<VersionCatalogsExtension>().named("libs")
val lint = tasks.register("lint") { description = "Checks the formatting of the sources." }
val format = tasks.register("format") { description = "Formats the sources in place." }

fun formatter(
    name: String,
    library: String,
    sources: FileTree,
    checkArguments: List<String>,
    applyArguments: List<String>,
    setUp: JavaExec.() -> Unit,
) {
    val tool = configurations.detachedConfiguration(dependencies.create(libs.findLibrary(library).get().get()))
    val bundling = objects.named<Bundling>(if (library == "ktlint") Bundling.SHADOWED else Bundling.EXTERNAL)
    tool.attributes.attribute(Bundling.BUNDLING_ATTRIBUTE, bundling)

    fun register(taskName: String, arguments: List<String>) = tasks.register<JavaExec>(taskName) {
        classpath = tool
        jvmArgs("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
        inputs.files(sources).ignoreEmptyDirectories().skipWhenEmpty()
        inputs.file(rootProject.file(".editorconfig"))
        args(arguments)
        argumentProviders.add(CommandLineArgumentProvider { sources.map { it.path } })
        setUp()
    }

    val check = register("${name}Lint", checkArguments).apply { configure { outputs.upToDateWhen { true } } }
    val rewrite = register("${name}Format", applyArguments)
    lint.configure { dependsOn(check) }
    format.configure { dependsOn(rewrite) }
}

formatter(
    "java",
    "palantir-java-format",
    fileTree("src") { include("**/*.java") },
    checkArguments = listOf("--palantir", "--dry-run", "--set-exit-if-changed"),
    applyArguments = listOf("--palantir", "--replace"),
) {
    mainClass = "com.palantir.javaformat.java.Main"
    listOf("api", "code", "file", "main", "parser", "tree", "util").forEach {
        jvmArgs("--add-exports=jdk.compiler/com.sun.tools.javac.$it=ALL-UNNAMED")
    }
}

formatter(
    "kotlin",
    "ktlint",
    if (project == rootProject) {
        fileTree(projectDir) { include("*.kts", "gradle/*.kts", "jvm/*/*.kts", "bench/*/*.kts", "tests/*/*.kts") }
    } else {
        fileTree("src") { include("**/*.kt") }
    },
    checkArguments = listOf("--relative"),
    applyArguments = listOf("--relative", "--format"),
) {
    mainClass = "com.pinterest.ktlint.Main"
    jvmArgs("--sun-misc-unsafe-memory-access=allow")
}

tasks.named("check") { dependsOn(lint) }
