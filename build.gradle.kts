plugins { `java-base` }

java.toolchain.languageVersion = JavaLanguageVersion.of(libs.versions.jdk.get())

apply(from = "gradle/format.gradle.kts")
