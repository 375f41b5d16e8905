plugins { java }

description = "Writes the kernel variants that :core compiles."

apply(from = rootProject.file("gradle/java.gradle.kts"))
