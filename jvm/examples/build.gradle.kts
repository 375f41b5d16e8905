plugins {
    application
    alias(libs.plugins.kotlin)
    // The same plugins as in :kotlin, so that Gradle loads the Kotlin plugin once.
    alias(libs.plugins.dokka) apply false
}

description = "Programs that use the public API only."

apply(from = rootProject.file("gradle/java.gradle.kts"))

kotlin.compilerOptions {
    allWarningsAsErrors = true
    freeCompilerArgs.add("-Xadd-modules=jdk.incubator.vector")
}

dependencies {
    implementation(project(":kotlin"))
    implementation(libs.jackson.databind)
    implementation(libs.jtokkit)
    implementation(libs.picocli)
}

application {
    applicationName = "generate"
    mainClass = "dev.narrowmul.examples.GenerateKt"
    applicationDefaultJvmArgs = listOf("--add-modules=jdk.incubator.vector")
}

tasks.named<JavaExec>("run") {
    workingDir = rootDir
    standardInput = System.`in`
}
