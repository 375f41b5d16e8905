plugins { `java-base` }

apply(from = "gradle/format.gradle.kts")
