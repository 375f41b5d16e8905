pluginManagement {
    repositories { mavenCentral() }
}

dependencyResolutionManagement {
    repositoriesMode = RepositoriesMode.FAIL_ON_PROJECT_REPOS
    repositories { mavenCentral() }
}

rootProject.name = "narrowmul"

listOf("jvm/kernelgen", "jvm/core", "jvm/io", "jvm/bridge", "jvm/kotlin", "jvm/examples", "bench/jmh").forEach { path ->
    val name = ":" + path.substringAfter('/')
    include(name)
    project(name).projectDir = file(path)
}
