pluginManagement {
    repositories { mavenCentral() }
}

dependencyResolutionManagement {
    repositoriesMode = RepositoriesMode.FAIL_ON_PROJECT_REPOS
    repositories { mavenCentral() }
}

rootProject.name = "narrowmul"

val jvmProjects = listOf("kernelgen", "core", "io", "bridge", "kotlin", "examples").map { "jvm/$it" }

(jvmProjects + listOf("bench/jmh", "bench/harness")).forEach { path ->
    val name = ":" + path.substringAfter('/')
    include(name)
    project(name).projectDir = file(path)
}
