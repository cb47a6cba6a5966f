package verdict

import (
	"encoding/json"
	"strings"
	"testing"

	"tidemark.dev/tidemark/runtime/wire"
)

const uuid = "0f8fad5b-d9cb-469f-a165-70867728950e"

func TestAnIDComesBackAsItWas(t *testing.T) {
	ids := []string{"a", `"é\`, uuid, strings.ToUpper(uuid), uuid[1:], uuid + "0", uuid[:uuidPacked], strings.ReplaceAll(uuid, "-", ""),
		"00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"}
	for i := range uuid {
		for _, c := range "-/09:`afgAF" {
			ids = append(ids, uuid[:i]+string(c)+uuid[i+1:])
		}
	}
	for _, text := range ids {
		in := wire.NewReader(append(AppendID([]byte("x"), []byte(text)), "rest"...)[1:])
		id := ReadID(&in)
		var quoted string
		if err := json.Unmarshal(id.AppendJSON(nil), &quoted); err != nil || quoted != text || id.String() != text || string(in.Rest()) != "rest" {
			t.Errorf("%q comes back as %q and %s, before %q", text, id, id.AppendJSON(nil), in.Rest())
		}
	}
}

func TestOnlyALowerCaseUUIDIsPacked(t *testing.T) {
	for text, want := range map[string]string{
		uuid:                  "\x00\x0f\x8f\xad\x5b\xd9\xcb\x46\x9f\xa1\x65\x70\x86\x77\x28\x95\x0e",
		strings.ToUpper(uuid): strings.ToUpper(uuid),
	} {
		if got := string(IDOf(text).Packed); got != want {
			t.Errorf("%s is stored as %q, want %q", text, got, want)
		}
	}
}
