// Package image holds Hutch OS: its recipe, under os, and the programs' side of its boots and updates.
package image
