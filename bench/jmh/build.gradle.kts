plugins {
    application
    alias(libs.plugins.kotlin)
    // The same plugins as in :kotlin, so that Gradle loads the Kotlin plugin once.
    alias(libs.plugins.dokka) apply false
}

description = "JMH benchmarks of the Java and Kotlin APIs."

apply(from = rootProject.file("gradle/java.gradle.kts"))

kotlin.compilerOptions.allWarningsAsErrors = true

dependencies {
    implementation(project(":kotlin"))
    implementation(libs.jmh.core)
    annotationProcessor(libs.jmh.generator)
}

// Nothing claims JSpecify's annotations, and JMH's processor is the only one.
tasks.compileJava { options.compilerArgs.add("-Xlint:-processing") }

application {
    mainClass = "dev.narrowmul.jmh.Main"
    // JMH's forks inherit these. JMH itself uses Unsafe.
    applicationDefaultJvmArgs = listOf("--add-modules=jdk.incubator.vector", "--sun-misc-unsafe-memory-access=allow")
}

tasks.named<JavaExec>("run") { workingDir = rootDir }
tasks.check { dependsOn(tasks.classes) }
