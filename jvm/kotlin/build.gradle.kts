import org.jetbrains.kotlin.gradle.dsl.JvmTarget

plugins {
    `java-library`
    alias(libs.plugins.kotlin)
    alias(libs.plugins.dokka)
}

description = "The Kotlin API of Narrowmul."

apply(from = rootProject.file("gradle/java.gradle.kts"))
apply(from = rootProject.file("gradle/publish.gradle.kts"))

kotlin {
    explicitApi()
    compilerOptions {
        jvmTarget = JvmTarget.JVM_25
        allWarningsAsErrors = true
    }
}

dependencies {
    api(project(":core"))
    api(project(":io"))
    api(libs.coroutines)
}
