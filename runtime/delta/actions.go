package delta

// action is one line of a commit or one row of a checkpoint. Exactly one field is set.
type action struct {
	CommitInfo *commitInfo  `json:"commitInfo,omitempty" parquet:"-"`
	Protocol   *protocol    `json:"protocol,omitempty" parquet:"protocol,optional"`
	Metadata   *metadata    `json:"metaData,omitempty" parquet:"metaData,optional"`
	Txn        *transaction `json:"txn,omitempty" parquet:"txn,optional"`
	Add        *add         `json:"add,omitempty" parquet:"add,optional"`
	Remove     *remove      `json:"remove,omitempty" parquet:"remove,optional"`
}

// commitInfo is free in form, so what other writers put there is not read.
type commitInfo struct {
	Timestamp           int64             `json:"timestamp"`
	Operation           string            `json:"operation"`
	OperationParameters map[string]string `json:"operationParameters"`
	EngineInfo          string            `json:"engineInfo"`
}

func (*commitInfo) UnmarshalJSON([]byte) error { return nil }

type protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion" parquet:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion" parquet:"minWriterVersion"`
	WriterFeatures   []string `json:"writerFeatures,omitempty" parquet:"writerFeatures,optional,list"`
}

type metadata struct {
	ID               string            `json:"id" parquet:"id"`
	Name             *string           `json:"name,omitempty" parquet:"name,optional"`
	Description      *string           `json:"description,omitempty" parquet:"description,optional"`
	Format           fileFormat        `json:"format" parquet:"format"`
	SchemaString     string            `json:"schemaString" parquet:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns" parquet:"partitionColumns,list"`
	Configuration    map[string]string `json:"configuration" parquet:"configuration"`
	CreatedTime      *int64            `json:"createdTime,omitempty" parquet:"createdTime,optional"`
}

type fileFormat struct {
	Provider string            `json:"provider" parquet:"provider"`
	Options  map[string]string `json:"options" parquet:"options"`
}

type transaction struct {
	AppID       string `json:"appId" parquet:"appId"`
	Version     int64  `json:"version" parquet:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitempty" parquet:"lastUpdated,optional"`
}

type add struct {
	Path string `json:"path" parquet:"path"`
	// A null partition value must stay null in a checkpoint.
	PartitionValues  map[string]*string `json:"partitionValues" parquet:"partitionValues"`
	Size             int64              `json:"size" parquet:"size"`
	ModificationTime int64              `json:"modificationTime" parquet:"modificationTime"`
	DataChange       bool               `json:"dataChange" parquet:"dataChange"`
	Stats            *string            `json:"stats,omitempty" parquet:"stats,optional"`
}

type remove struct {
	Path              string `json:"path" parquet:"path"`
	DeletionTimestamp int64  `json:"deletionTimestamp" parquet:"deletionTimestamp,optional"`
	DataChange        bool   `json:"dataChange" parquet:"dataChange"`
}

// statistics is the part of an add's stats that is written and read.
type statistics struct {
	NumRecords int64 `json:"numRecords"`
}
