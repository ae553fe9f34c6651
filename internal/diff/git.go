package diff

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"cairn/internal/problem"
)

// revision writes files of a git revision into a scratch folder. It has an index of its own, so the user's
// repository is left as it is.
type revision struct {
	// top is the repository's folder, and tree the scratch folder that stands for it.
	top, tree, index string
	// project is the project's folder within tree.
	project string
}

func openRevision(ctx context.Context, dir, name, scratch string) (*revision, error) {
	r := &revision{top: dir, tree: filepath.Join(scratch, "tree"), index: filepath.Join(scratch, "index")}
	found, err := r.git(ctx, "", "", "rev-parse", "--show-toplevel", "--show-prefix",
		"--verify", "--end-of-options", name+"^{tree}")
	lines := strings.Split(found, "\n")
	if err != nil || len(lines) < 3 {
		return nil, problem.Errorf("%s is neither a folder nor a git revision of this project (%v); "+
			"name one, and in CI fetch that revision first", name, err)
	}
	r.top, r.project = lines[0], filepath.Join(r.tree, lines[1])
	_, err = r.git(ctx, r.index, "", "read-tree", lines[2])
	return r, err
}

// git runs a command on an index, or with "" on the repository's own.
func (r *revision) git(ctx context.Context, index, input string, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "git", append([]string{"--literal-pathspecs"}, args...)...)
	var stderr bytes.Buffer
	command.Dir, command.Stdin, command.Stderr = r.top, strings.NewReader(input), &stderr
	if index != "" {
		command.Env = append(os.Environ(), "GIT_INDEX_FILE="+index)
	}
	out, err := command.Output()
	if err != nil && stderr.Len() > 0 {
		err = problem.Errorf("git says: %s", strings.TrimSpace(stderr.String()))
	}
	return string(out), err
}

// inRepository returns a path of the project as the repository names it, or "" if it lies outside.
func (r *revision) inRepository(path string) string {
	name, err := filepath.Rel(r.tree, filepath.Join(r.project, path))
	if err != nil || filepath.IsAbs(path) || !filepath.IsLocal(name) {
		return ""
	}
	return filepath.ToSlash(name)
}

// write brings out a file or a folder of the project, if the revision has it, and what its links lead to.
func (r *revision) write(ctx context.Context, path string) error {
	name := r.inRepository(path)
	if name == "" {
		return nil
	}
	files, err := r.git(ctx, r.index, "", "ls-files", "-z", "--", name)
	if err != nil {
		return err
	}
	var fresh []string
	for file := range strings.SplitSeq(files, "\x00") {
		if _, err := os.Lstat(filepath.Join(r.tree, file)); file != "" && err != nil {
			fresh = append(fresh, file)
		}
	}
	if fresh == nil {
		return nil
	}
	prefix := "--prefix=" + filepath.ToSlash(r.tree) + "/"
	if _, err := r.git(ctx, r.index, strings.Join(fresh, "\x00"), "checkout-index", "-z", "--stdin", prefix); err != nil {
		return err
	}
	for _, file := range fresh {
		file = filepath.Join(r.tree, file)
		if target, err := os.Readlink(file); err == nil && !filepath.IsAbs(target) {
			target, _ = filepath.Rel(r.project, filepath.Join(filepath.Dir(file), target)) // both are absolute
			if err := r.write(ctx, target); err != nil {
				return err
			}
		}
	}
	return nil
}

// isTracked reports whether git follows a path of the project today.
func (r *revision) isTracked(ctx context.Context, path string) bool {
	name := r.inRepository(path)
	if name == "" {
		return false
	}
	files, _ := r.git(ctx, "", "", "ls-files", "--", name)
	return files != ""
}
