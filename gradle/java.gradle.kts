// What every project shares: the JDK, javac's lint, JUnit and the formatters.

import org.gradle.api.tasks.testing.logging.TestExceptionFormat

val libs = the<VersionCatalogsExtension>().named("libs")
val jdk = libs.findVersion("jdk").get().requiredVersion
val vectorModule = "--add-modules=jdk.incubator.vector"

configure<JavaPluginExtension> { toolchain.languageVersion = JavaLanguageVersion.of(jdk) }
configure<BasePluginExtension> { archivesName = "narrowmul-$name" }

dependencies {
    "compileOnly"(libs.findLibrary("jspecify").get())
    "testCompileOnly"(libs.findLibrary("jspecify").get())
    "testImplementation"(libs.findLibrary("junit-jupiter").get())
    "testRuntimeOnly"(libs.findLibrary("junit-launcher").get())
}

tasks.withType<JavaCompile>().configureEach {
    options.encoding = "UTF-8"
    options.javaModuleVersion = version.toString()
    // "incubating" fires on any use of the vector module. "exports" fires on each @Nullable in the API unless
    // JSpecify is made a dependency of every user.
    options.compilerArgs.addAll(listOf(vectorModule, "-Xlint:all,-incubating,-exports", "-Werror"))
}

tasks.withType<Test>().configureEach {
    useJUnitPlatform { if (!providers.gradleProperty("slow").isPresent) excludeTags("slow") }
    jvmArgs(vectorModule)
    maxHeapSize = "2g"
    outputs.doNotCacheIf("the kernels that run depend on the CPU") { true }
    testLogging {
        events("failed", "skipped")
        exceptionFormat = TestExceptionFormat.FULL
    }
}

apply(from = rootProject.file("gradle/format.gradle.kts"))
