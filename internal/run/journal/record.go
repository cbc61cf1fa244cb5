package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"strconv"
)

// A record is the line `[OFFSET,JSON,CHECKSUM]`, and in format 1 `[OFFSET,JSON]`.
// An event's offset is where it stands in its step's stream, by which a new owner
// knows what has been recorded. It is -1 for anything else.

func (j *Journal) encode(offset int64, value []byte) []byte {
	line := fmt.Appendf(make([]byte, 0, len(value)+36), "[%d,", offset)
	line = append(line, value...)
	if j.Format > 1 {
		line = fmt.Appendf(line, ",%d", crc32.ChecksumIEEE(line))
	}
	return append(line, "]\n"...)
}

// decode reports whether the line, without its newline, is a whole record.
func (j *Journal) decode(line []byte) (offset int64, value []byte, whole bool) {
	line, closed := bytes.CutSuffix(line, []byte("]"))
	if j.Format > 1 {
		end := max(bytes.LastIndexByte(line, ','), 0)
		closed = closed && string(line[end:]) == fmt.Sprint(",", crc32.ChecksumIEEE(line[:end]))
		line = line[:end]
	}
	number, value, _ := bytes.Cut(bytes.TrimPrefix(line, []byte("[")), []byte(","))
	offset, err := strconv.ParseInt(string(number), 10, 64)
	return offset, value, closed && err == nil && (j.Format > 1 || json.Valid(value))
}

// Store replaces a file of the journal that holds one JSON value, so that [Journal.Load] can tell damage.
func (j *Journal) Store(name string, value []byte) error {
	if j.Format > 1 {
		value = j.encode(-1, value)
	}
	return j.Write(name, value)
}

// Load returns what was stored, or nil if the file is missing or damaged.
func (j *Journal) Load(name string) []byte {
	text, _ := os.ReadFile(j.Path(name))
	var whole bool
	if j.Format > 1 {
		_, text, whole = j.decode(bytes.TrimSuffix(text, []byte("\n")))
	} else {
		whole = json.Valid(text)
	}
	if !whole {
		return nil
	}
	return text
}
