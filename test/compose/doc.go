// Package compose tests the repository's Dockerfile and docker-compose.yml, unchanged, on a
// real Docker engine:
//
//	go test -tags compose ./test/compose
//
// Each test runs under every Compose that is installed, or under those that -compose names.
// Those that match -run ComposeFile need no engine.
//
// It pulls no image. The local Go toolchain and modules are imported as a stand-in for the
// builder image, so it also runs where there is no registry. It uses a project name and host
// ports of its own, and removes only what it made.
package compose
