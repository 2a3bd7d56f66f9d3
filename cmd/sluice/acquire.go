package main

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluicemq/sluice/limits"
	sluicehttp "github.com/sluicemq/sluice/transport/http"
)

func quotaAcquireCommand() *cobra.Command {
	var (
		n       int64
		wait    time.Duration
		reserve bool
	)
	cmd := &cobra.Command{
		Use:   "acquire QUOTA[,QUOTA...]",
		Short: "Take room in quotas, all or none",
		Long: `Take room in one or more quotas, all or none. It exits 0 if granted and 3 if refused.

A concurrency quota or a breaker grants a permit, which lasts until "sluice quota release" or
the quota's permit_ttl. With --reserve the cost is an estimate, and "sluice quota release --used"
settles its permit within the quota's reserve_ttl.`,
		Example: `  sluice quota acquire api
  sluice quota acquire site,user --key ann -n 5 --wait 10s
  sluice quota acquire ip,user --key-for ip=192.0.2.7 --key-for user=ann --cost-for user=5
  sluice quota acquire tokens --key ann -n 8000 --reserve`,
	}
	flags, query := cmd.Flags(), url.Values{}
	flags.Var(&value{kind: "string", parse: func(key string) error {
		if query.Has("key") {
			return errors.New("the flag is given twice; give it once, or give each quota its own as --key-for QUOTA=KEY")
		}
		query.Set("key", key)
		return nil
	}}, "key", "which counter of a quota that is per key")
	keys := perQuotaFlag(flags, "key-for", "one quota's own key, as `QUOTA=KEY`", nil)
	flags.Int64VarP(&n, "n", "n", 1, "how many units")
	costs := perQuotaFlag(flags, "cost-for", "one quota's own cost, as `QUOTA=N`, where 0 only checks that something is left", checkCost)
	durationFlag(flags, &wait, "wait", 0, 0, "wait in line this long, at most 1m, instead of only trying")
	flags.BoolVar(&reserve, "reserve", false, "take an estimate, and get a permit to settle it with")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, quota := range slices.Concat(slices.Sorted(maps.Keys(keys)), slices.Sorted(maps.Keys(costs))) {
			if !slices.Contains(strings.Split(args[0], ","), quota) {
				return misuse("quota %q has a key or a cost, and is not among %q; name it there too", quota, args[0])
			}
		}
		query.Set("n", strconv.FormatInt(n, 10))
		query.Set("wait", limits.FormatDuration(wait))
		keys.addTo(query, "key")
		costs.addTo(query, "n")
		if reserve {
			query.Set("reserve", "true")
		}
		return show(cmd, request{method: http.MethodPost, path: quotaPath(args[0]) + "/acquire?" + query.Encode()}, grantText)
	}
	return cmd
}

func grantText(grant sluicehttp.Grant) string {
	switch {
	case grant.Permit != 0:
		return fmt.Sprintf("granted permit %d", grant.Permit)
	case grant.Limit == 0:
		return "granted"
	}
	return fmt.Sprintf("granted; %s has %d of %d left", grant.Quota, grant.Remaining, grant.Limit)
}

func quotaReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release PERMIT",
		Short: "Give back a permit from acquire, or settle a reservation",
		Long: `Give back a permit from acquire. For a reservation, --used says what the work really cost: the
difference is given back, or charged whether or not there is room. Without it the estimate stays spent.`,
		Example: `  sluice quota release 17 --failed
  sluice quota release 18 --used 1200
  sluice quota release 19 --used-for input=900 --used-for output=300`,
		Args:              operands,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags, query := cmd.Flags(), url.Values{}
	failed := flags.Bool("failed", false, "tell a breaker or an adaptive quota that the call failed")
	flags.Var(&once{Value: &value{kind: "int", parse: func(text string) error {
		query.Set("used", text)
		return checkCost(text)
	}}}, "used", "settle a reservation at this real cost")
	costs := perQuotaFlag(flags, "used-for", "one quota's real cost, as `QUOTA=N`", checkCost)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		costs.addTo(query, "used")
		done := "released"
		if len(query) > 0 {
			done = "settled"
		}
		query.Set("failed", strconv.FormatBool(*failed))
		path := fmt.Sprintf("/v1/permits/%s/release?%s", url.PathEscape(args[0]), query.Encode())
		return show(cmd, request{method: http.MethodPost, path: path}, say("%s permit %s", done, args[0]))
	}
	return cmd
}

func checkCost(text string) error {
	_, err := parseInt(text, 0, limits.MaxCount)
	return err
}

// perQuota is the values of a flag that is given once for each quota.
type perQuota map[string]string

// perQuotaFlag takes any value if check is nil.
func perQuotaFlag(flags *pflag.FlagSet, name, help string, check func(string) error) perQuota {
	values := perQuota{}
	flags.Var(&value{kind: "string", parse: func(text string) error {
		quota, own, ok := strings.Cut(text, "=")
		if !ok || quota == "" {
			return errors.New("it names no quota; begin it with the quota's name and =")
		}
		if _, again := values[quota]; again {
			return fmt.Errorf("quota %.60q is given twice; give it once", quota)
		}
		if values[quota] = own; check != nil {
			return check(own)
		}
		return nil
	}}, name, help+"; may be repeated")
	return values
}

func (values perQuota) addTo(query url.Values, parameter string) {
	for quota, own := range values {
		query.Set(parameter+"."+quota, own)
	}
}
