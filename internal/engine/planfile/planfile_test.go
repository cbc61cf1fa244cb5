package planfile

import (
	"archive/zip"
	"bytes"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestRealPlans(t *testing.T) {
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		dir, env := testenv.Dir(t, `output "o" { value = 1 }`), testenv.Env(t, "TF_WORKSPACE=prod")
		e.Run(t, dir, env, "plan", "-refresh-only", "-out=p")
		f, err := Read(filepath.Join(dir, "p"))
		if err == nil {
			f, err = f.Annotate(Note{Engine: e.Name, Files: map[string]string{"run.sh": "digest"}})
		}
		if err != nil {
			t.Fatal(err)
		}
		annotated, err := f.SaveAs(filepath.Join(dir, "annotated"))
		if err == nil {
			f, err = annotated.Read()
		}
		if err != nil || f.EngineVersion != e.Version || f.Workspace != "prod" || f.BackendType != "local" || f.Mode != 2 || f.EngineName() != e.Name {
			t.Fatalf("%+v, %v", f, err)
		}
		e.Run(t, dir, env, "apply", "annotated")
	})
}

func archive(plan []byte) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	entry, _ := w.Create("tfplan")
	_, _ = entry.Write(plan)
	_ = w.Close()
	return b.Bytes()
}

func TestBombIsRefusedUnread(t *testing.T) {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	_, _ = w.CreateRaw(&zip.FileHeader{Name: "tfplan", Method: zip.Deflate, UncompressedSize64: 1 << 40})
	_ = w.Close()
	if _, err := Parse(b.Bytes()); err == nil || !strings.Contains(err.Error(), "limit of 512 MiB") {
		t.Error(err)
	}
}

func field(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), bytes.Join(parts, nil))
}

func header(format byte, settings string) []byte {
	return append([]byte{8, format}, field(13, field(1, []byte("local")), field(2, field(1, []byte(settings))), field(3, []byte("default")))...)
}

func TestUnknownFormatIsLeftToTheEngine(t *testing.T) {
	if f, err := Parse(archive(header(4, ""))); err != nil || f.Readable || f.Workspace != "" {
		t.Errorf("%+v, %v", f, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(header(3, "\x81\xa4path\xa1x"))
	f.Add(header(3, "\xdd\x7f\xff\xff\xff"))
	f.Add(archive(header(3, "\x80")))
	f.Add([]byte(`{"encrypted_data": ""}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, archive(data)} {
			if plan, err := Parse(file); err == nil {
				if annotated, err := plan.Annotate(Note{}); err == nil {
					_ = annotated.Write(io.Discard)
				}
				if _, _ = plan.BackendConfig(); plan.Readable != (plan.Workspace != "") {
					t.Fatalf("%+v", plan)
				}
			}
		}
	})
}
