package registry

import (
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	// A schema may import these without a reference, because the registry has them built in.
	_ "github.com/bufbuild/protocompile"
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
)

// protoFiles links schemas. It leaves custom options uninterpreted, since none changes how a message is read.
type protoFiles struct {
	// texts holds the files that have not been begun, so a cycle of imports ends as a missing file.
	texts  map[string]string
	linked protoregistry.Files
}

// builtIn returns Confluent's own files. The first defines only options.
func builtIn() map[string]string {
	return map[string]string{
		"confluent/meta.proto":         `syntax = "proto3";`,
		"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	}
}

func newProtobuf(text string, references []reference) (transcoder, error) {
	const own = "(schema)"
	files := protoFiles{texts: builtIn()}
	files.texts[own] = text
	for _, r := range references {
		files.texts[r.name] = r.text
	}
	file, err := files.link(own)
	if err != nil {
		return nil, err
	}
	return (&protoMessage{nested: protoPlans{}.declared(file.Messages())}).transcode, nil
}

func (p *protoFiles) link(path string) (protoreflect.FileDescriptor, error) {
	if file, err := p.linked.FindFileByPath(path); err == nil {
		return file, nil
	}
	text, ok := p.texts[path]
	if delete(p.texts, path); !ok {
		file, err := protoregistry.GlobalFiles.FindFileByPath(path)
		if err != nil || !strings.HasPrefix(path, "google/") {
			return nil, fmt.Errorf("it imports %s, which is not among its references", path)
		}
		return file, p.linked.RegisterFile(file)
	}
	problems := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), problems)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, true, problems)
	if err != nil {
		return nil, err
	}
	if _, err := options.InterpretUnlinkedOptions(parsed); err != nil {
		return nil, err
	}
	for _, imported := range parsed.FileDescriptorProto().GetDependency() {
		if _, err := p.link(imported); err != nil {
			return nil, err
		}
	}
	file, err := protodesc.NewFile(parsed.FileDescriptorProto(), &p.linked)
	if err != nil {
		return nil, err
	}
	return file, p.linked.RegisterFile(file)
}
