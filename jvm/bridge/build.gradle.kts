plugins { `java-library` }

description = "The entry points that Python calls."

apply(from = rootProject.file("gradle/java.gradle.kts"))

dependencies {
    implementation(project(":core"))
    implementation(project(":io"))
}

tasks.test { jvmArgs("--enable-native-access=ALL-UNNAMED") }

tasks.register<Sync>("pythonJars") {
    description = "Puts the jars that Python loads into pykernels/jars."
    from(tasks.jar, configurations.runtimeClasspath)
    into(rootProject.file("pykernels/jars"))
}
