plugins { `java-library` }

description = "Matrix products with FP16, BF16, FP8 and block-quantized weights, in pure Java."

apply(from = rootProject.file("gradle/java.gradle.kts"))
apply(from = rootProject.file("gradle/publish.gradle.kts"))

val generator = configurations.create("generator")

dependencies { generator(project(":kernelgen")) }

val generateKernels =
    tasks.register<JavaExec>("generateKernels") {
        val output = layout.buildDirectory.dir("generated/sources/kernels").get().asFile
        classpath = generator
        mainClass = "dev.narrowmul.kernelgen.Main"
        argumentProviders.add(CommandLineArgumentProvider { listOf(output.path) })
        outputs.dir(output)
        doFirst {
            // A kernel that is no longer generated must not linger.
            output.deleteRecursively()
            output.mkdirs()
        }
    }

sourceSets.main { java.srcDir(generateKernels) }
