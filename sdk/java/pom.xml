<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.github.sluicemq</groupId>
  <artifactId>sluice-parent</artifactId>
  <version>0.2.0-SNAPSHOT</version>
  <packaging>pom</packaging>
  <name>Sluice for Java</name>

  <modules>
    <module>sluice-client</module>
    <module>sluice-spring-boot-starter</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>17</maven.compiler.release>
    <assertj.version>3.27.7</assertj.version>
    <dubbo.version>3.3.7</dubbo.version>
    <junit.version>5.14.5</junit.version>
    <msgpack.version>0.9.12</msgpack.version>
    <opentelemetry.version>1.68.0</opentelemetry.version>
    <sentinel.version>1.8.10</sentinel.version>
    <sentinel-parameters.version>1.8.9</sentinel-parameters.version>
    <slf4j.version>2.0.20</slf4j.version>
    <spring-boot3.version>3.5.16</spring-boot3.version>
    <spring-boot4.version>4.2.0</spring-boot4.version>
  </properties>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-clean-plugin</artifactId>
          <version>3.5.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.3.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.14.1</version>
          <configuration>
            <parameters>true</parameters>
            <compilerArgs>
              <arg>-Xlint:all</arg>
              <arg>-Werror</arg>
            </compilerArgs>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.5.4</version>
          <configuration>
            <!-- Tests are too short to gain from the optimizing compiler. -->
            <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC</argLine>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-jar-plugin</artifactId>
          <version>3.4.2</version>
        </plugin>
        <plugin>
          <artifactId>maven-install-plugin</artifactId>
          <version>3.1.4</version>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>

  <profiles>
    <!-- Tests against real nodes: SLUICE=/path/to/sluice mvn -Pnodes verify -->
    <profile>
      <id>nodes</id>
      <modules>
        <module>tests/nodes</module>
        <module>tests/adapters</module>
        <module>tests/client</module>
        <module>tests/spring</module>
        <module>tests/quota-benchmark</module>
      </modules>
    </profile>
  </profiles>
</project>
