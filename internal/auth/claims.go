package auth

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cairn/internal/config"
)

// claims is the payload of a token whose signature is good.
type claims map[string]any

// identity reads the person, the role claim and the attributes.
func (c claims) identity(settings *config.HTTP) (identity, *Refusal) {
	who := c.person(settings)
	if who.User == "" {
		return who, badToken("the token names nobody")
	}
	if slices.ContainsFunc(settings.Scopes, func(scope string) bool { return !c.hasScope(scope) }) {
		reason := "the token lacks a scope; ask for " + strings.Join(settings.Scopes, " ")
		return who, &Refusal{Status: http.StatusForbidden, Code: "insufficient_scope", Reason: reason}
	}
	role := c.find(settings.RoleClaim)
	_, who.claimedOne = role.(string)
	who.claimed, who.Attributes = texts(role), map[string][]string{}
	for attribute, claim := range settings.AttributeClaims {
		// A row filter on the caller's own address needs a verified one, as [people] does.
		namesPerson := claim == "email" || claim == settings.UserClaim
		if value := c.find(claim); value != nil && (!namesPerson || c.vouchesFor(claim, settings)) {
			who.Attributes[strings.ToLower(attribute)] = texts(value)
		}
	}
	return who, nil
}

// person names the token's holder. With an unverified address, the subject names them in the audit log.
func (c claims) person(settings *config.HTTP) identity {
	var who identity
	userClaims := []string{"email", "sub"}
	if settings.UserClaim != "" {
		userClaims = []string{settings.UserClaim}
	}
	for _, claim := range userClaims {
		switch name := c.text(claim); {
		case name == "":
		case c.vouchesFor(claim, settings):
			who.names = append(who.names, name)
		default:
			who.unverified = true
		}
	}
	if len(who.names) > 0 {
		who.User = who.names[0]
	} else if who.unverified {
		who.User = c.text("sub")
	}
	return who
}

// vouchesFor reports whether a claim's value can be trusted to name the token's holder. An id can.
// An address cannot, unless it is verified, since many providers let people type in their own.
func (c claims) vouchesFor(claim string, settings *config.HTTP) bool {
	name, email := c.text(claim), c.text("email")
	if claim != "email" && !strings.Contains(name, "@") {
		return true
	}
	marks := []any{c.find(claim + "_verified")}
	if email == "" || strings.EqualFold(name, email) {
		// These speak of the email claim. Without one, they can still deny.
		general := []any{c["email_verified"], c["verified_email"], c["xms_edov"]}
		if email == "" {
			general = slices.DeleteFunc(general, isTrue)
		}
		marks = append(marks, general...)
	}
	marks = slices.DeleteFunc(marks, func(mark any) bool { return mark == nil })
	if len(marks) == 0 {
		return settings.EmailsVerified
	}
	return !slices.ContainsFunc(marks, func(mark any) bool { return !isTrue(mark) })
}

// isTrue accepts the ways in which providers write true.
func isTrue(mark any) bool {
	written := fmt.Sprint(mark)
	return strings.EqualFold(written, "true") || written == "1"
}

// hasScope also understands Entra ID, whose clients ask for api://APP/read and whose tokens then hold read in scp.
func (c claims) hasScope(scope string) bool {
	scp := c.words("scp")
	if slices.Contains(scp, scope) || slices.Contains(c.words("scope"), scope) {
		return true
	}
	resource, short, _ := strings.CutLast(scope, "/")
	return strings.Contains(resource, "://") && (slices.Contains(scp, short) || short == ".default" && len(scp) > 0)
}

// isAccessToken is false for a token that is marked as another kind. An ID token only records a login,
// and is shown to more parties than an access token is.
func (c claims) isAccessToken(headerType string) bool {
	headerType = strings.TrimPrefix(strings.ToLower(headerType), "application/")
	use, kind := strings.ToLower(c.text("token_use")), strings.ToLower(c.text("typ")) // Cognito's and Keycloak's
	switch {
	case use != "" && use != "access",
		slices.Contains([]string{"id", "refresh", "offline", "logout"}, kind),
		slices.Contains([]string{"id_token", "id_token+jwt", "id+jwt", "logout+jwt"}, headerType):
		return false
	case use == "access" || kind == "bearer" || headerType == "at+jwt":
		return true
	case c["at_hash"] != nil || c["c_hash"] != nil || c["s_hash"] != nil || c["events"] != nil:
		return false
	}
	// Some providers copy the nonce into access tokens too, but those have scopes.
	return c["nonce"] == nil || c["scope"] != nil || c["scp"] != nil
}

// audiences returns whom the token is for. Cognito's access tokens have no aud, and name their app client instead.
func (c claims) audiences() []string {
	if c["aud"] == nil && c.text("token_use") == "access" {
		return texts(c["client_id"])
	}
	return texts(c["aud"])
}

// find returns a claim by its full name, which may hold dots as a URL does, or else by its path.
func (c claims) find(name string) any {
	if value, ok := c[name]; ok {
		return value
	}
	for i := range name {
		if inner, ok := c[name[:i]].(map[string]any); ok && name[i] == '.' {
			return claims(inner).find(name[i+1:])
		}
	}
	return nil
}

// text returns a claim that is a string, and else "".
func (c claims) text(name string) string {
	value, _ := c.find(name).(string)
	return value
}

// words reads a claim that is a list, or one string with spaces.
func (c claims) words(name string) []string {
	return strings.Fields(strings.Join(texts(c[name]), " "))
}

// texts reads a claim that is one value or a list of them.
func texts(value any) (all []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case json.Number, bool:
		return []string{fmt.Sprint(value)}
	case []any:
		for _, item := range value {
			all = append(all, texts(item)...)
		}
	}
	return all
}
