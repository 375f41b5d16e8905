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
    compilerOptions.allWarningsAsErrors = true
}

dependencies {
    api(project(":core"))
    api(project(":io"))
    api(libs.coroutines)
}

// javac sees only module-info.java, and must be told that the Kotlin classes belong to that module.
tasks.compileJava {
    val kotlinClasses = files(tasks.compileKotlin.flatMap { it.destinationDirectory })
    options.compilerArgumentProviders.add(
        CommandLineArgumentProvider { listOf("--patch-module", "dev.narrowmul.kotlin=${kotlinClasses.asPath}") },
    )
}

dokka {
    moduleName = "narrowmul-kotlin"
    dokkaPublications.html {
        offlineMode = true
        failOnWarning = true
    }
    dokkaGeneratorIsolation = ProcessIsolation { jvmArgs.addAll("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC") }
    dokkaSourceSets.configureEach { reportUndocumented = true }
}

tasks.javadoc { enabled = false }
tasks.named<Jar>("javadocJar") { from(tasks.dokkaGeneratePublicationHtml) }
