package bucket

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob/azureblob"
)

// openAzure leaves maxServerCopy at zero: Azure copies in the background, and shows the unfinished object meanwhile.
func openAzure(ctx context.Context, u *url.URL) (provider, error) {
	opener := azureblob.URLOpener{MakeClient: azureClient, ServiceURLOptions: *azureblob.NewDefaultServiceURLOptions()}
	if opener.ServiceURLOptions.AccountName == "" && !u.Query().Has("storage_account") {
		return provider{}, errors.New("the storage account is unknown; add ?storage_account= to the URL or set AZURE_STORAGE_ACCOUNT")
	}
	blobs, err := opener.OpenBucketURL(ctx, u)
	return provider{blobs: blobs, refusal: azureRefusal}, err
}

// azureClient picks credentials in the order of gocloud.dev, whose own client cannot be given a transport.
func azureClient(service azureblob.ServiceURL, name azureblob.ContainerName) (*container.Client, error) {
	// Unlike an http.Client, a bare transport keeps the URL, and so a SAS token, out of its errors.
	options := &container.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: transport(http.DefaultTransport.RoundTrip)}}
	address, err := url.JoinPath(string(service), string(name))
	if err != nil {
		return nil, errors.New("AZURE_STORAGE_SAS_TOKEN does not fit into a URL")
	}
	account, key := os.Getenv("AZURE_STORAGE_ACCOUNT"), os.Getenv("AZURE_STORAGE_KEY")
	switch connection := os.Getenv("AZURE_STORAGE_CONNECTION_STRING"); {
	case account != "" && key != "":
		credential, err := container.NewSharedKeyCredential(account, key)
		if err != nil {
			return nil, err
		}
		return container.NewClientWithSharedKeyCredential(address, credential, options)
	case os.Getenv("AZURE_STORAGE_SAS_TOKEN") != "":
		return container.NewClientWithNoCredential(address, options)
	case connection != "":
		return container.NewClientFromConnectionString(connection, string(name), options)
	default:
		credential, err := azidentity.NewDefaultAzureCredential(nil)
		if err != nil {
			return nil, err
		}
		return container.NewClient(address, credential, options)
	}
}

func azureRefusal(err error) refusal {
	if _, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok {
		return refusal{status: http.StatusUnauthorized, text: err.Error()}
	}
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return refusal{}
	}
	return refusal{
		status:   answer.StatusCode,
		text:     answer.ErrorCode,
		noObject: bloberror.HasCode(err, bloberror.BlobNotFound),
		exists:   bloberror.HasCode(err, bloberror.BlobAlreadyExists, bloberror.ConditionNotMet),
	}
}
