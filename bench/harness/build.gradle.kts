plugins { java }

description = "Loops and adapters that the comparisons with peers run inside a JVM."

apply(from = rootProject.file("gradle/java.gradle.kts"))

val peers = configurations.create("peers")

dependencies {
    compileOnly(project(":core"))
    compileOnly(libs.jlama) { isTransitive = false }
    peers(libs.jlama)
}

tasks.register<Sync>("peerJars") {
    description = "Fetches the JVM libraries that Narrowmul is compared with."
    from(peers)
    into(layout.buildDirectory.dir("peers"))
}
