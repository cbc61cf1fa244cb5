package state_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/state"
)

func sample(t *testing.T) *state.State {
	return build(t,
		`aws_instance.web[10]`, `{"id":"w10","ip":null}`,
		`aws_instance.web[2]`, `{"id":"w2","ip":null,"n":9007199254740993,"tags":{"k8s.io/role":"a","*":"star"},"disk":[{"gb":1},{"gb":2}]}`,
		`data.aws_ami.base`, `{"id":"ami"}`,
		`module.a["x.y]"].aws_instance.db`, `{"id":"db"}`,
		`module.a["z"].module.b.aws_eip.ip["*"]`, `{"id":"eip"}`,
	)
}

func TestQuery(t *testing.T) {
	s := sample(t)
	for query, want := range map[string]string{
		`aws_instance.web.id`:                     `aws_instance.web[2].id="w2" aws_instance.web[10].id="w10"`,
		`aws_instance.web.10.id`:                  `aws_instance.web[10].id="w10"`,
		`aws_instance.web[*].n`:                   `aws_instance.web[2].n=9007199254740993`,
		`aws_instance.web.tags["k8s.io/role"]`:    `aws_instance.web[2].tags["k8s.io/role"]="a"`,
		`aws_instance.web.tags.k8s*`:              `aws_instance.web[2].tags["k8s.io/role"]="a"`,
		`aws_instance.web.tags["*"]`:              `aws_instance.web[2].tags["*"]="star"`,
		`aws_instance.web.disk[*].gb`:             `aws_instance.web[2].disk[0].gb=1 aws_instance.web[2].disk[1].gb=2`,
		`aws_instance.web.disk.1.gb`:              `aws_instance.web[2].disk[1].gb=2`,
		`data.*.*.id`:                             `data.aws_ami.base.id="ami"`,
		`module.a["x.y]"]`:                        `module.a["x.y]"].aws_instance.db={"id":"db"}`,
		`module.*.aws_*.*.id`:                     `module.a["x.y]"].aws_instance.db.id="db"`,
		`**.module.b`:                             `module.a["z"].module.b.aws_eip.ip["*"]={"id":"eip"}`,
		`module.a.**.aws_eip`:                     `module.a["z"].module.b.aws_eip.ip["*"]={"id":"eip"}`,
		`gone.old.id | aws_instance.web[2].id`:    `aws_instance.web[2].id="w2"`,
		`data.*.*.id | aws_instance.web.id`:       `data.aws_ami.base.id="ami"`,
		`aws_instance.web.ip | data.aws_ami.*.id`: `data.aws_ami.base.id="ami"`,
		`aws_instance.web[2].ip | gone.old`:       `aws_instance.web[2].ip=null`,
	} {
		if got := lines(t, s, strings.Split(query, " | ")...); got != want {
			t.Errorf("%s\n got %s\nwant %s", query, got, want)
		}
	}
	for query, want := range map[string]string{
		``: "empty", `a.b[x]`: "shell", `a.b.c/d`: `["name"]`, `module`: "module call", `a[0]`: "type and a name", `module.a.output.x`: "root module",
	} {
		if _, err := s.Query("aws_instance.web", query); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestMissListsTheNearest(t *testing.T) {
	for query, want := range map[string]string{
		`aws_instance.wbe.id`:       `aws_instance.web[2]`,
		`aws_instance.web[3]`:       `aws_instance.web[2]`,
		`aws_eip.ip`:                `module.a["z"].module.b.aws_eip.ip["*"]`,
		`aws_ami.base`:              `data.aws_ami.base`,
		`aws_instance.web.tgs.Name`: `aws_instance.web[2].tags`,
	} {
		var miss *state.NoMatchError
		if _, err := sample(t).Query(query); !errors.As(err, &miss) || miss.Nearest[0] != want || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestDecodeShapes(t *testing.T) {
	matches, _ := sample(t).Query("aws_instance.web.id")
	var id string
	if err := matches.One(&id); err == nil {
		t.Error("two matches decoded as one")
	}
	if err := matches.Decode(&id); err == nil {
		t.Error("matches decoded into a string")
	}
	if err := matches.Decode(new([]int)); err == nil || !strings.Contains(err.Error(), "aws_instance.web[2].id") {
		t.Errorf("got %v", err)
	}
	if err := matches[:1].One(&id); err != nil || id != "w2" {
		t.Errorf("got %q, %v", id, err)
	}
}

func TestSensitive(t *testing.T) {
	s := read(t, `{"version":4,"terraform_version":"1.5.7","resources":[
	{"mode":"managed","type":"random_password","name":"p","instances":[{"attributes":{"length":5,"result":"hush1"}}]},
	{"mode":"managed","type":"a","name":"b","instances":[{
		"attributes":{"env":{"hush2":"hush3"},"list":["open","hush4"],"set":[{"k":"hush5"}]},
		"sensitive_attributes":[
			[{"type":"get_attr","value":"env"}],
			[{"type":"get_attr","value":"list"},{"type":"index","value":{"value":1,"type":"number"}}],
			[{"type":"get_attr","value":"set"},{"type":"index","value":{"value":{"k":"x"},"type":["object",{"k":"string"}]}}]]}]}]}`)
	for query, want := range map[string]string{
		`a.b`:             `a.b={"env":"(sensitive value)","list":["open","(sensitive value)"],"set":"(sensitive value)"}`,
		`a.b.list[*]`:     `a.b.list[0]="open" a.b.list[1]="(sensitive value)"`,
		`a.b.env[*]`:      `a.b.env="(sensitive value)"`,
		`a.b.set[0].k`:    `a.b.set[0].k="(sensitive value)"`,
		`random_password`: `random_password.p={"length":5,"result":"(sensitive value)"}`,
	} {
		if got := lines(t, s, query); got != want {
			t.Errorf("%s\n got %s\nwant %s", query, got, want)
		}
	}
	if _, err := s.Query("a.b.env.nope"); err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("a miss gave %v", err)
	}
	if got := s.Instances()[0].Attributes.Reveal().String(); !strings.Contains(got, "hush4") {
		t.Errorf("Reveal gave %s", got)
	}
}
