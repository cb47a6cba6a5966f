package servers

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const classList = "classes.txt"

// jvm runs Kafka's classes. Loading them is most of a broker's start-up, so the
// first broker to run leaves a class data archive beside the jars for the rest.
type jvm struct {
	libs, archive string
	archived      bool
	args          []string
}

func findJVM(args []string) (jvm, error) {
	libs, err := Installed("kafka", "libs")
	if err != nil {
		return jvm{}, err
	}
	j := jvm{libs: libs, archive: filepath.Join(filepath.Dir(libs), "classes.jsa"), args: args}
	_, err = os.Stat(j.archive)
	j.archived = err == nil
	return j, nil
}

func (j jvm) baseArgs() []string {
	return []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp", filepath.Join(j.libs, "*")}
}

func (j jvm) command(name, dir string, args ...string) Command {
	sharing := "-XX:DumpLoadedClassList=" + classList
	if j.archived {
		sharing = "-XX:SharedArchiveFile=" + j.archive
	}
	flags := []string{
		sharing, "-Djava.io.tmpdir=" + dir,
		"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
	}
	return Command{Name: name, Path: "java", Dir: dir, Args: slices.Concat(j.baseArgs(), flags, j.args, args)}
}

// archiveClasses makes the archive, if there is none, from what the broker in dir has loaded.
func (j jvm) archiveClasses(dir string) error {
	if j.archived {
		return nil
	}
	list, err := os.ReadFile(filepath.Join(dir, classList))
	if err != nil {
		return err
	}
	// The broker is still appending, so the last line may be cut short.
	whole := filepath.Join(dir, "whole-"+classList)
	if err := os.WriteFile(whole, list[:bytes.LastIndexByte(list, '\n')+1], 0o600); err != nil {
		return err
	}
	// Renamed into place, because other tests may be starting brokers.
	partial := fmt.Sprintf("%s.%s", j.archive, filepath.Base(filepath.Dir(dir)))
	args := append(j.baseArgs(), "-Xshare:dump", "-XX:SharedClassListFile="+whole, "-XX:SharedArchiveFile="+partial)
	if err := runToEnd(Command{Name: "the class archiver", Path: "java", Dir: dir, Args: args}); err != nil {
		return err
	}
	return os.Rename(partial, j.archive)
}
