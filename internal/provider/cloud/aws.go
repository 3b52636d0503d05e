package cloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/finis/finis/internal/provider/exchange"
)

func awsRegion(s Settings, getenv func(string) string) (string, error) {
	region := cmp.Or(s.Region, getenv("AWS_REGION"), getenv("AWS_DEFAULT_REGION"))
	if region == "" {
		region = profileRegion(cmp.Or(s.Profile, getenv("AWS_PROFILE"), "default"), getenv)
	}
	if region == "" {
		return "", &SettingError{Problem: "needs a region, like us-east-1, or AWS_REGION to be set"}
	}
	return parseRegion(region, "us-east-1")
}

// profileRegion reads only AWS's config file. It returns nothing if that has no such profile.
func profileRegion(profile string, getenv func(string) string) string {
	shared, _ := config.LoadSharedConfigProfile(context.Background(), profile, func(o *config.LoadSharedConfigOptions) {
		if file := getenv("AWS_CONFIG_FILE"); file != "" {
			o.ConfigFiles = []string{file}
		}
	})
	return shared.Region
}

// awsCredential signs with SigV4. Each fetch begins afresh, so that it sees
// files that have changed, and never the SDK's copy of rejected credentials.
func awsCredential(s Settings, region, service string) *exchange.Credential {
	return exchange.NewCredential(func(ctx context.Context) (exchange.Secret, error) {
		cfg, err := config.LoadDefaultConfig(ctx,
			config.WithRegion(region), config.WithSharedConfigProfile(s.Profile), config.WithLogger(logging.Nop{}))
		if err != nil {
			return exchange.Secret{}, err
		}
		source := cfg.Credentials
		if s.RoleARN != "" {
			source = stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), s.RoleARN)
		}
		keys, err := source.Retrieve(ctx)
		if err != nil {
			return exchange.Secret{}, err
		}
		return signingSecret(keys, region, service), nil
	})
}

func signingSecret(keys aws.Credentials, region, service string) exchange.Secret {
	signer := v4.NewSigner()
	secret := exchange.Secret{
		Values:     []string{keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken},
		StaleOn403: true,
		Sign: func(req *http.Request, body [][]byte) error {
			hash := sha256.New()
			for _, piece := range body {
				hash.Write(piece)
			}
			req.URL = new(*req.URL) // the signer rewrites the query, and other calls share the URL
			sum := hex.EncodeToString(hash.Sum(nil))
			return signer.SignHTTP(req.Context(), keys, req, sum, service, region, time.Now())
		},
	}
	if keys.CanExpire {
		secret.Expires = keys.Expires
	}
	return secret
}
