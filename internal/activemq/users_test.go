package activemq

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluicemq/sluice/fsm/access"
)

func withUser(attributes string) string {
	return `<simpleAuthenticationPlugin><users><authenticationUser username="ann" ` + attributes + `/></users></simpleAuthenticationPlugin>`
}

func authorizing(entries, more string) string {
	return fmt.Sprintf(`<authorizationPlugin><map><authorizationMap><authorizationEntries>%s</authorizationEntries>%s
		</authorizationMap></map></authorizationPlugin>`, entries, more)
}

func TestAUserGetsTheRightsOfItsGroupsAndNoMore(t *testing.T) {
	const (
		noTemporaries = `<tempDestinationAuthorizationEntry><tempDestinationAuthorizationEntry read="ops"/></tempDestinationAuthorizationEntry>`
		allRights     = `read="shop" write="shop" admin="shop"/>`
	)
	all, temporaries := []string{">"}, []string{"$temp.>"}
	for authorization, want := range map[string]struct {
		rights access.Rights
		losses int
	}{
		"":                  {rights: access.Rights{Publish: all, Consume: all, View: all}},
		authorizing("", ""): {rights: access.Rights{Publish: temporaries, Consume: temporaries}},

		authorizing(`<authorizationEntry queue=">" topic=">" `+allRights, ""):                 {rights: access.All()},
		authorizing("", `<defaultEntry><authorizationEntry `+allRights+`</defaultEntry>`):     {rights: access.All()},
		authorizing(`<authorizationEntry queue=">" `+allRights, ""):                           {rights: access.Rights{Publish: all, Consume: all, View: all}},
		authorizing(`<authorizationEntry queue="a" read="ann" admin="shop"/>`, noTemporaries): {},

		authorizing(`<authorizationEntry queue="a.b, c" read="ops,eu"/><authorizationEntry queue="a.>" read="*" write="ops"/>`, noTemporaries): {
			rights: access.Rights{Consume: []string{"a", "a.>", "c"}, View: []string{"a", "a.>", "c"}},
		},
		authorizing(`<authorizationEntry topic=">" read="shop"/><authorizationEntry queue="payroll" read="ops"/>`, noTemporaries): {losses: 1},

		`<authorizationPlugin><map><cachedLDAPAuthorizationMap/></map></authorizationPlugin>`: {
			access.Rights{Publish: temporaries, Consume: temporaries}, 1,
		},
	} {
		result := imported(t, withUser(`password="example" groups="shop, eu"`)+authorization)
		if diff := cmp.Diff(want.rights, result.Users[0].Rights); diff != "" || len(result.Losses()) != want.losses {
			t.Errorf("%s loses %v (-want +got):\n%s", authorization, result.Losses(), diff)
		}
	}
}

func TestAGroupsMemberWhoIsNoUserIsReported(t *testing.T) {
	result := importedFrom(t, map[string]string{
		"activemq.xml": `<jaasAuthenticationPlugin configuration="shop"/>` + authorizing(`<authorizationEntry queue="a" write="g"/>`, ""),
		"login.config": "shop { // ours\r" + propertiesModule + " required;\r};",
		"user":         "ann=example\nbob=example",
		"group":        "g=ann, bob",
	}, nil)
	if len(result.Users) != 2 || !result.Users[0].Rights.Allows(access.Publish, "a") || result.Users[1].Rights.Allows(access.Publish, "a") {
		t.Errorf("the users are %+v; want only ann in the group, as in ActiveMQ", result.Users)
	}
	if got := fmt.Sprint(result.Omitted); !strings.Contains(got, `has " bob"`) {
		t.Errorf("omitted %s; want the member", got)
	}
}

func TestPasswordsAreKeptExactly(t *testing.T) {
	const jaas = `<jaasAuthenticationPlugin configuration="activemq"/>`
	for want, files := range map[string]map[string]string{
		" a&b ":   {"activemq.xml": withUser(`password=" a&amp;b "`)},
		"#1":      {"activemq.xml": "<broker>" + withUser(`password="#1"`) + "</broker>"},
		"example": {"activemq.xml": withUser(`password="${secret}"`)},
		"${a}=é ": {"activemq.xml": jaas, "users.properties": "ann=${a}=\\u00e9 \r\n", "groups.properties": ""},
	} {
		result := importedFrom(t, files, Properties{"secret": "example"})
		if len(result.Users) != 1 || result.Users[0].Password.Reveal() != want || len(result.Omitted) > 0 {
			t.Errorf("%v gives %v, without %v; want the password %q", files, result.Users, result.Omitted, want)
		}
	}
}

func TestNoPasswordReachesTheOutputOrAnError(t *testing.T) {
	const secret = "s3cret"
	say := func(file string, around Surroundings) string {
		result, err := Import([]byte(file), around)
		if err != nil {
			return err.Error()
		}
		document, err := json.Marshal(result)
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("%s %s %+v %#[3]v", result.YAML(), document, result.Users)
	}
	for file, want := range map[string]string{
		withUser(`password="s3cret"`):                                  "sluice user add ann",
		withUser(`password="ENC(s3cret)"`):                             "is encrypted",
		withUser(`password="a${s3cret}"`):                              "placeholder with no value",
		withUser(`password="a&s3cret"`):                                "&amp;",
		withUser(`password="` + strings.Repeat(secret, 13) + `"`):      "more than 72 bytes",
		`<storeUsage limit="${password}"/>`:                            `is "${password}"`,
		`<broker><sslContext keyStorePassword="s3cret"/></broker>`:     "PEM",
		`<transportConnector uri="s3cret://me:s3cret@host:1?s3cret"/>`: "no known protocol",
	} {
		if said := say(file, Surroundings{Properties: Properties{"password": secret}}); strings.Contains(said, secret) || !strings.Contains(said, want) {
			t.Errorf("%s gives %s; want %q and no password", file, said, want)
		}
	}
	if _, err := ParseProperties([]byte("ann\n=s3cret")); err == nil || strings.Contains(err.Error(), secret) || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v; want the line, and no password", err)
	}
}
