package planfile

import "strings"

// PriorState returns the state that a readable plan starts from, which is the refreshed one.
func (f *File) PriorState() ([]byte, error) {
	if f.archive == nil {
		return nil, ErrNotPlan
	}
	return readEntry(f.archive, "tfstate", MaxSize)
}

// ModuleManifest returns the list of the plan's modules, which is a JSON array of the records that init keeps.
func (f *File) ModuleManifest() []byte {
	if f.archive == nil {
		return nil
	}
	text, _ := readEntry(f.archive, "tfconfig/modules.json", MaxSize) // the engine reports a damaged plan
	return text
}

// Sources returns the configuration files of the module with that key, by name. The root's key is "".
func (f *File) Sources(key string) map[string][]byte {
	if f.archive == nil {
		return nil
	}
	texts := map[string][]byte{}
	for _, entry := range f.archive.File {
		if name, ok := strings.CutPrefix(entry.Name, "tfconfig/m-"+key+"/"); ok {
			texts[name], _ = readEntry(f.archive, entry.Name, maxSource) // the engine reports a damaged plan
		}
	}
	return texts
}
