package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"hutch/core/api"
	"hutch/internal/show"
)

func checkSetting(s api.AppSetting) error {
	unusable := func(choice string) bool {
		return choice == "" || s.Several && (strings.Contains(choice, ",") || choice != strings.TrimSpace(choice))
	}
	if s.Several && len(s.Choices) == 0 || slices.ContainsFunc(s.Choices, unusable) {
		return errors.New("its choices are words, and several needs some that have no comma")
	}
	if _, err := regexp.Compile(s.Pattern); err != nil {
		return fmt.Errorf("its pattern: %s", show.Line(err.Error()))
	}
	if err := CheckValue(s, s.Default); err != nil {
		return fmt.Errorf("its default does not fit: %w", err)
	}
	return nil
}

// CheckValue says why a setting cannot have a value. The empty one stands for its default.
func CheckValue(s api.AppSetting, value string) error {
	if value == "" {
		return nil
	}
	parts, takes := []string{value}, "one of"
	if s.Several {
		parts, takes = strings.Split(value, ","), "a list, with commas, of"
		for i := range parts {
			parts[i] = strings.TrimSpace(parts[i])
		}
	}
	for _, part := range parts {
		if len(s.Choices) > 0 && !slices.Contains(s.Choices, part) {
			return fmt.Errorf("%.100s is not a choice; give %s: %.1000s", show.Name(part), takes, show.Command(s.Choices))
		}
	}
	if s.Pattern == "" {
		return nil
	}
	pattern, err := regexp.Compile(s.Pattern)
	if err != nil {
		return err
	}
	if pattern.Longest(); pattern.FindString(value) != value {
		return fmt.Errorf("%.100s has the wrong form; it must match %.1000s", show.Name(value), show.Line(s.Pattern))
	}
	return nil
}
