// Publishes a project's jar, sources, docs and POM: `publishToMavenLocal`, or `publish` into -Prepository=DIR.

apply(plugin = "maven-publish")

configure<JavaPluginExtension> {
    withSourcesJar()
    withJavadocJar()
}

tasks.withType<Javadoc>().configureEach {
    (options as StandardJavadocDocletOptions).addBooleanOption("Xdoclint:all,-missing", true)
}

configure<PublishingExtension> {
    publications.create<MavenPublication>("maven") {
        from(components["java"])
        artifactId = "narrowmul-${project.name}"
        pom.name = artifactId
        pom.description = provider { project.description }
    }
    repositories.maven {
        name = "folder"
        url = rootProject.uri(providers.gradleProperty("repository").getOrElse("build/repository"))
    }
}
