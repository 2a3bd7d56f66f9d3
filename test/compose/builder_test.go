//go:build compose

package compose

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
)

// importBuilder makes an image that stands in for golang: the local toolchain, a module proxy on
// disk with what go.mod needs, and those modules compiled.
// It is removed when t ends, with the layers built on it.
func importBuilder(t *testing.T) (image string) {
	image = uniqueName() + "-builder"
	label := "sluice.test=" + image
	goroot, err := filepath.EvalSymlinks(run(t, exec.Command("go", "env", "GOROOT")))
	if err != nil {
		t.Fatal(err)
	}
	downloads := filepath.Join(run(t, exec.Command("go", "env", "GOMODCACHE")), "cache", "download")
	zips, compiled := moduleZips(t), compileDependencies(t)

	archive, pipe := io.Pipe()
	defer archive.Close()
	go func() {
		w := tar.NewWriter(pipe)
		pipe.CloseWithError(cmp.Or(
			w.WriteHeader(&tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}),
			addTree(w, goroot, "usr/local/go", func(file string) bool {
				return !strings.HasSuffix(file, "_test.go") && !strings.Contains(file, "/testdata/")
			}),
			addTree(w, downloads, "proxy", func(file string) bool {
				return zips[file] || strings.HasSuffix(file, ".mod") || strings.HasSuffix(file, ".info")
			}),
			addTree(w, compiled, "root/.cache/go-build", func(string) bool { return true }),
			w.Close(),
		))
	}()
	docker := exec.Command("docker", "import",
		"--change", "ENV PATH=/usr/local/go/bin HOME=/root GOPROXY=file:///proxy GOSUMDB=off GOTOOLCHAIN=local",
		"--change", "LABEL "+label, "-", image)
	docker.Stdin = archive
	run(t, docker)
	t.Cleanup(func() {
		run(t, exec.Command("docker", "image", "prune", "--all", "--force", "--filter", "label="+label))
	})
	return image
}

// compileDependencies returns a build cache, kept between runs, with all that the program needs
// but for our own packages. With the Dockerfile's -trimpath, no directory is part of an entry's key.
func compileDependencies(t *testing.T) (cache string) {
	base, err := os.UserCacheDir()
	testkit.Must(t, err)
	cache = filepath.Join(base, "sluice", "compose-go-build")
	goCommand := func(args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0", "GOCACHE="+cache)
		return run(t, cmd)
	}
	others := goCommand("list", "-deps", "-f", "{{if or .Standard (not .Module.Main)}}{{.ImportPath}}{{end}}", "./cmd/sluice")
	goCommand(append([]string{"build", "-trimpath"}, strings.Fields(others)...)...)
	return cache
}

func moduleZips(t *testing.T) map[string]bool {
	download := exec.Command("go", "mod", "download", "-json")
	download.Dir = root
	zips := map[string]bool{}
	for modules := json.NewDecoder(strings.NewReader(run(t, download))); modules.More(); {
		var module struct{ Zip string }
		if err := modules.Decode(&module); err != nil {
			t.Fatal(err)
		}
		zips[module.Zip] = true
	}
	return zips
}

// addTree adds the wanted regular files below dir, under prefix.
func addTree(w *tar.Writer, dir, prefix string, wanted func(file string) bool) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		file := filepath.Join(dir, name)
		if err != nil || !entry.Type().IsRegular() || !wanted(file) {
			return err
		}
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if err := w.WriteHeader(&tar.Header{Name: path.Join(prefix, name), Size: int64(len(content)), Mode: 0o755}); err != nil {
			return err
		}
		_, err = w.Write(content)
		return err
	})
}
