import org.jetbrains.kotlin.gradle.dsl.JvmTarget

plugins {
    application
    alias(libs.plugins.kotlin)
    // The same plugins as in :kotlin, so that Gradle loads the Kotlin plugin once.
    alias(libs.plugins.dokka) apply false
}

description = "JMH benchmarks of the Java and Kotlin APIs."

apply(from = rootProject.file("gradle/java.gradle.kts"))

kotlin.compilerOptions {
    jvmTarget = JvmTarget.JVM_25
    allWarningsAsErrors = true
}

dependencies {
    implementation(project(":kotlin"))
    implementation(libs.jmh.core)
    annotationProcessor(libs.jmh.generator)
}
