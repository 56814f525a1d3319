# shellcheck shell=bash

# Plugins and dependencies are fetched from Debian's repository folder, since not every CI machine reaches Maven Central.
repository=/usr/share/maven-repo

plugin() {
  local version
  version=$(find "$repository/org/apache/maven/plugins/$1" -name '*.jar' -printf '%h\n' | sort --version-sort | tail -1)
  echo "<plugin><artifactId>$1</artifactId><version>${version##*/}</version></plugin>"
}

create() {
  mkdir -p ~/.m2 src/test/java
  cat >~/.m2/settings.xml <<END
<settings><mirrors>
  <mirror><id>debian</id><mirrorOf>*</mirrorOf><url>file://$repository</url></mirror>
</mirrors></settings>
END
  cat >pom.xml <<END
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>sample</groupId><artifactId>sample</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
  </properties>
  <dependencies>
  </dependencies>
  <build><plugins>
    $(plugin maven-resources-plugin)
    $(plugin maven-compiler-plugin)
    $(plugin maven-surefire-plugin)
  </plugins></build>
</project>
END
  echo /target >.gitignore
}

add() {
  local junit='<groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>'
  sed -i "/<dependencies>/a <dependency>$junit</dependency>" pom.xml
  cat >src/test/java/SampleTest.java <<'END'
public class SampleTest {
  @org.junit.Test public void adds() { org.junit.Assert.assertEquals(42, 40 + 2); }
}
END
}

# A forked test JVM takes ten seconds to exit with Debian's Surefire, outside nac too.
check() { mvn --batch-mode --quiet -DfailIfNoTests -DforkCount=0 "$@" test; }
landed() { committed junit pom.xml; }
offline() { check --offline; }
