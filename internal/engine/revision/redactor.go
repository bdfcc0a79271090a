package revision

import (
	"slices"
	"strings"

	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/redact"
	"github.com/refit-operator/refit/pkg/render"
)

// Redactor hides the Secret values that one reconcile has handled. It collects those
// of revisions and values files only once a message needs it, as most reconciles have none.
type Redactor struct {
	secrets redact.Secrets
	// given has only the values of Secrets that a chart did not render.
	given     redact.Secrets
	revisions []*Revision
	files     [][]byte
}

// AddRevision hides the data of a revision's Secrets, and its generated values.
func (r *Redactor) AddRevision(content *Revision) {
	if !slices.Contains(r.revisions, content) {
		r.revisions = append(r.revisions, content)
	}
}

// AddValues hides all that a values file holds.
func (r *Redactor) AddValues(file []byte) { r.files = append(r.files, file) }

// AddValue hides one value, and the same without the quotes or the line end around it.
func (r *Redactor) AddValue(value string) {
	for _, spelling := range []string{value, strings.Trim(value, "'\"\r\n")} {
		r.secrets.Add(spelling)
		r.given.Add(spelling)
	}
}

// AddObject hides the data of a Secret, or of a list of them. It ignores other kinds, and is safe for concurrent use.
func (r *Redactor) AddObject(content map[string]any) {
	r.secrets.AddObject(content)
	r.given.AddObject(content)
}

// Clean returns a message without any of the values.
func (r *Redactor) Clean(message string) string {
	r.collectAll()
	return r.secrets.Clean(message)
}

// CleanName is Clean for an object's name. It spares what a chart itself puts into both a Secret and a name, such as the release's.
func (r *Redactor) CleanName(name string) string {
	r.collectAll()
	return r.given.Clean(name)
}

func (r *Redactor) collectAll() {
	r.collectFiles()
	for _, content := range r.revisions {
		r.collect(content)
	}
	r.revisions = nil
}

// PrivateIn returns the values of other Secrets that a new revision's objects or notes hold.
// A later reconcile may have to hide them, and looks nothing up.
func (r *Redactor) PrivateIn(content *Revision) []string {
	r.collectFiles()
	if r.secrets.IsEmpty() {
		return nil
	}
	var bodies strings.Builder
	bodies.WriteString(content.Notes + "\n")
	for _, obj := range content.AllObjects() {
		bodies.Write(obj.Body)
	}
	return r.secrets.FoundIn(bodies.String())
}

func (r *Redactor) collectFiles() {
	for _, file := range r.files {
		values, _ := render.ParseValues(file) // What does not parse reaches no template.
		r.secrets.AddTree(values)
		r.given.AddTree(values)
	}
	r.files = nil
}

func (r *Redactor) collect(content *Revision) {
	for _, obj := range content.AllObjects() {
		if obj.Ref.GroupKind() != object.Secret {
			continue
		}
		if secret, err := obj.Decode(); err == nil {
			r.secrets.AddObject(secret.Object)
		}
	}
	for _, value := range content.Seed.Generated {
		r.secrets.Add(value)
	}
	for _, value := range content.Private {
		r.secrets.Add(value)
		r.given.Add(value)
	}
}
