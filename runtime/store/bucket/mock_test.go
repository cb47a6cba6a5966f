package bucket

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/secret"
)

// The mocks speak as much of each protocol as the store uses, about one bucket named "books".

const mockDate = "Mon, 02 Mar 2026 10:00:00 GMT"

type mockObject struct {
	content []byte
	tag     string
}

type mock struct {
	mu      sync.Mutex
	objects map[string]mockObject
	// parts are unfinished uploads.
	parts map[string]mockObject
}

type cloud struct {
	name  string
	serve func(*mock, http.ResponseWriter, *http.Request, []byte)
	// point aims the SDK at a server, and returns the URL of a bucket there.
	point func(t *testing.T, server, bucket string) string
}

var clouds = []cloud{
	{"s3", (*mock).s3, func(t *testing.T, server, bucket string) string {
		t.Setenv("AWS_ACCESS_KEY_ID", "ambient")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
		return "s3://" + bucket + "/p?endpoint=" + server
	}},
	{"gs", (*mock).gcs, func(t *testing.T, server, bucket string) string {
		t.Setenv("STORAGE_EMULATOR_HOST", strings.TrimPrefix(server, "http://"))
		return "gs://" + bucket + "/p"
	}},
	{"azblob", (*mock).azure, func(t *testing.T, server, bucket string) string {
		t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName=account;AccountKey=a2V5;BlobEndpoint="+server+"/account")
		return "azblob://" + bucket + "/p"
	}},
}

// TestMain hides the developer's own cloud settings, and keeps the SDKs off the metadata service.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "AZURE_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull} {
		_ = os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// interceptor stands between the SDK and a mock.
type interceptor func(w http.ResponseWriter, r *http.Request, mock http.Handler)

func direct(w http.ResponseWriter, r *http.Request, mock http.Handler) { mock.ServeHTTP(w, r) }

func (c cloud) start(t *testing.T, intercept interceptor) string {
	m := &mock{objects: map[string]mockObject{}, parts: map[string]mockObject{}}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			m.mu.Lock()
			defer m.mu.Unlock()
			c.serve(m, w, r, body)
		}
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { intercept(w, r, handler) }))
	t.Cleanup(server.Close)
	return server.URL
}

func (c cloud) open(t *testing.T, intercept interceptor) *bucket {
	return openBucket(t, v1alpha1.ObjectStore{URL: c.point(t, c.start(t, intercept), "books")}, "")
}

func openBucket(t *testing.T, spec v1alpha1.ObjectStore, secrets secret.Dir) *bucket {
	s, closer, err := Open(t.Context(), spec, secrets)
	check(t, err)
	t.Cleanup(func() { check(t, closer.Close()) })
	return s.(*bucket)
}

func (m *mock) keys(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.objects)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func (m *mock) store(key string, object mockObject, ifAbsent bool) bool {
	if _, exists := m.objects[key]; exists && ifAbsent {
		return false
	}
	m.objects[key] = object
	return true
}

func reply(w http.ResponseWriter, status int, format string, args ...any) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, format, args...)
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	reply(w, status, "<Error><Code>%s</Code><Message>no</Message></Error>", code)
}

func sendObject(w http.ResponseWriter, object mockObject) {
	w.Header().Set("Content-Length", strconv.Itoa(len(object.content)))
	w.Header().Set("Last-Modified", mockDate)
	w.Header().Set("X-Ms-Creation-Time", mockDate)
	w.Header().Set("X-Ms-Meta-"+writerTag, object.tag)
	w.Header().Set("X-Amz-Meta-"+writerTag, object.tag)
	_, _ = w.Write(object.content)
}

// s3 has no listing, copying or multipart upload: a real server checks those.
func (m *mock) s3(w http.ResponseWriter, r *http.Request, body []byte) {
	key, inBucket := strings.CutPrefix(r.URL.Path, "/books/")
	object, exists := m.objects[key]
	switch {
	case !inBucket:
		refuse(w, http.StatusNotFound, "NoSuchBucket")
	case r.Method == http.MethodPut:
		if !m.store(key, mockObject{body, r.Header.Get("X-Amz-Meta-" + writerTag)}, r.Header.Get("If-None-Match") == "*") {
			refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
		}
	case exists:
		sendObject(w, object)
	default:
		refuse(w, http.StatusNotFound, "NoSuchKey")
	}
}

func (m *mock) azure(w http.ResponseWriter, r *http.Request, body []byte) {
	key, inBucket := strings.CutPrefix(r.URL.Path, "/account/books")
	key = strings.TrimPrefix(key, "/")
	object, exists := m.objects[key]
	switch query := r.URL.Query(); {
	case !inBucket:
		refuse(w, http.StatusNotFound, "ContainerNotFound")
	case query.Get("comp") == "list":
		var blobs strings.Builder
		for _, key := range m.keys(query.Get("prefix")) {
			blobs.WriteString("<Blob><Name>")
			_ = xml.EscapeText(&blobs, []byte(key))
			blobs.WriteString("</Name><Properties><Last-Modified>" + mockDate + "</Last-Modified><Content-Length>0</Content-Length></Properties></Blob>")
		}
		reply(w, http.StatusOK, "<EnumerationResults><Blobs>%s</Blobs></EnumerationResults>", &blobs)
	case query.Get("comp") == "block":
		m.parts[query.Get("blockid")] = mockObject{content: body}
		w.WriteHeader(http.StatusCreated)
	case r.Method == http.MethodPut:
		var blocks struct{ Latest []string }
		if query.Get("comp") == "blocklist" && xml.Unmarshal(body, &blocks) == nil {
			body = nil
			for _, id := range blocks.Latest {
				body = append(body, m.parts[id].content...)
			}
		}
		if m.store(key, mockObject{body, r.Header.Get("X-Ms-Meta-" + writerTag)}, r.Header.Get("If-None-Match") == "*") {
			w.WriteHeader(http.StatusCreated)
		} else {
			refuse(w, http.StatusConflict, "BlobAlreadyExists")
		}
	case !exists:
		refuse(w, http.StatusNotFound, "BlobNotFound")
	case r.Method == http.MethodDelete:
		delete(m.objects, key)
		w.WriteHeader(http.StatusAccepted)
	default:
		sendObject(w, object)
	}
}

type gcsObject struct {
	Name     string            `json:"name"`
	Metadata map[string]string `json:"metadata"`
}

func sendJSON(w http.ResponseWriter, value any) { _ = json.NewEncoder(w).Encode(value) }

func (m *mock) gcs(w http.ResponseWriter, r *http.Request, body []byte) {
	key, isAPI := strings.CutPrefix(r.URL.Path, "/storage/v1/b/books/o/")
	if !isAPI {
		key = strings.TrimPrefix(r.URL.Path, "/books/")
	}
	key, destination, isCopy := strings.Cut(key, "/rewriteTo/b/books/o/")
	object, exists := m.objects[key]
	switch {
	case r.URL.Path == "/upload/storage/v1/b/books/o":
		m.gcsUpload(w, r, body)
	case r.URL.Path == "/storage/v1/b/books/o":
		var items []gcsObject
		for _, key := range m.keys(r.URL.Query().Get("prefix")) {
			items = append(items, gcsObject{Name: key})
		}
		sendJSON(w, map[string][]gcsObject{"items": items})
	case !exists:
		reply(w, http.StatusNotFound, `{"error":{"code":404,"message":"Not Found"}}`)
	case isCopy:
		m.objects[destination] = object
		reply(w, http.StatusOK, `{"done":true,"resource":{}}`)
	case r.Method == http.MethodDelete:
		delete(m.objects, key)
	case isAPI:
		sendJSON(w, gcsObject{key, map[string]string{writerTag: object.tag}})
	default:
		sendObject(w, object)
	}
}

func (m *mock) gcsUpload(w http.ResponseWriter, r *http.Request, body []byte) {
	query := r.URL.Query()
	var meta gcsObject
	var object mockObject
	switch id := query.Get("upload_id"); {
	case query.Get("uploadType") == "multipart":
		_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		form := multipart.NewReader(strings.NewReader(string(body)), parameters["boundary"])
		if part, err := form.NextPart(); err == nil {
			_ = json.NewDecoder(part).Decode(&meta)
		}
		if part, err := form.NextPart(); err == nil {
			object.content, _ = io.ReadAll(part)
		}
		object.tag = meta.Metadata[writerTag]
	case id == "":
		w.Header().Set("Location", fmt.Sprintf("http://%s%s&upload_id=%d", r.Host, r.URL, time.Now().UnixNano()))
		return
	default:
		object.content = slices.Concat(m.parts[id].content, body)
		m.parts[id] = object
		if strings.HasSuffix(r.Header.Get("Content-Range"), "/*") {
			w.Header().Set("X-Http-Status-Code-Override", "308")
			return
		}
	}
	if m.store(query.Get("name"), object, query.Get("ifGenerationMatch") == "0") {
		sendJSON(w, meta)
	} else {
		reply(w, http.StatusPreconditionFailed, `{"error":{"code":412,"message":"Precondition Failed"}}`)
	}
}
