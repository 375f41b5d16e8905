plugins { `java-library` }

description = "Reads safetensors and GGUF checkpoints into Narrowmul weights."

apply(from = rootProject.file("gradle/java.gradle.kts"))
apply(from = rootProject.file("gradle/publish.gradle.kts"))

dependencies {
    api(project(":core"))
    implementation(libs.jackson.core)
}
