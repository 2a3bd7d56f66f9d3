<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.github.sluicemq</groupId>
    <artifactId>sluice-parent</artifactId>
    <version>0.2.0-SNAPSHOT</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>sluice-test-nodes</artifactId>
  <description>Starts real nodes for tests, from the binary that the environment variable SLUICE names.</description>

  <properties>
    <maven.install.skip>true</maven.install.skip>
  </properties>
</project>
