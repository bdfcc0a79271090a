package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
)

// parseHook reads Helm's hook annotations. Events leaves out that of a test, and is
// empty if there is one that Helm does not know.
func parseHook(annotations map[string]any) (hook Hook, isHook, isTest bool) {
	events, isHook := annotations[release.HookAnnotation]
	if !isHook {
		return Hook{}, false, false
	}
	for _, event := range splitList(events) {
		switch release.HookEvent(event) {
		case release.HookPreInstall, release.HookPostInstall, release.HookPreUpgrade, release.HookPostUpgrade,
			release.HookPreRollback, release.HookPostRollback, release.HookPreDelete, release.HookPostDelete:
			hook.Events = append(hook.Events, event)
		case release.HookTest, "test-success":
			isTest = true
		default:
			return Hook{}, true, false
		}
	}
	if weight, err := strconv.Atoi(fmt.Sprint(annotations[release.HookWeightAnnotation])); err == nil {
		hook.Weight = weight
	}
	hook.DeletePolicies = []string{release.HookBeforeHookCreation.String()}
	if policies, set := annotations[release.HookDeleteAnnotation]; set {
		hook.DeletePolicies = splitList(policies)
	}
	return hook, true, isTest
}

func splitList(annotation any) []string {
	text, _ := annotation.(string)
	items := strings.Split(strings.ToLower(text), ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}

func compareHooks(a, b Hook) int {
	return cmp.Or(
		cmp.Compare(a.Weight, b.Weight),
		cmp.Compare(a.Content.GetName(), b.Content.GetName()),
		cmp.Compare(installRank(a.Content.GetKind()), installRank(b.Content.GetKind())),
		cmp.Compare(a.Content.GetKind(), b.Content.GetKind()),
	)
}

func installRank(kind string) int {
	if rank := slices.Index(releaseutil.InstallOrder, kind); rank >= 0 {
		return rank
	}
	return len(releaseutil.InstallOrder)
}
