#!/usr/bin/env bats
# Java: Maven fetches its plugins and JUnit from a mirror; a test fails, is mended, and passes.
load ../harness/days

setup_file() {
	serve_registry
	ln -s /usr/share/maven-repo "$REGISTRY_FILES/maven"
	in_home .m2/settings.xml '<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf>' \
		"<url>$REGISTRY/maven</url></mirror></mirrors></settings>"
}

# plugin NAME: at the newest version that Debian has.
plugin() {
	local versions=("/usr/share/maven-repo/org/apache/maven/plugins/maven-$1-plugin"/[0-9]*)
	echo "<plugin><artifactId>maven-$1-plugin</artifactId>"
	echo "<version>$(printf '%s\n' "${versions[@]##*/}" | sort -V | tail -n 1)</version></plugin>"
}

day() {
	put .gitignore target
	put pom.xml '<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>calc</artifactId>' \
		'<version>1</version><properties><maven.compiler.release>17</maven.compiler.release></properties>' \
		'<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>' \
		'</dependency></dependencies>' \
		"<build><plugins>$(plugin resources && plugin compiler && plugin surefire)</plugins></build></project>"
	put src/main/java/Calc.java 'class Calc { static int add(int a, int b) { return a - b; } }'
	put src/test/java/CalcTest.java 'public class CalcTest {' \
		'@org.junit.Test public void adds() { org.junit.Assert.assertEquals(4, Calc.add(2, 2)); } }'
	begin_day "$1" "network = $REGISTRY_HOST"
	fails 'mvn -B -q test' 'expected:<4> but was:<0>'
	logged http '(.url | endswith("/junit-4.x.jar")) and .status == 200'
	mend src/main/java/Calc.java 'a - b' 'a + b'
	succeeds 'mvn -B --offline test' 'Tests run: 1, Failures: 0' 'BUILD SUCCESS'
	end_day src/main/java/Calc.java
}

@test "a day of Java over SSH" { day ssh; }
@test "a day of Java through MCP" { day mcp; }
