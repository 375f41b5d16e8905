plugins { application }

repositories {
    mavenLocal()
    mavenCentral()
}

dependencies { implementation("dev.narrowmul:narrowmul-io:$version") }

tasks.compileJava { options.compilerArgs.addAll(listOf("-Xlint:all,-incubating", "-Werror")) }

application.mainClass = "consumer.Main"
