// Package calendar finds the hours, days, weeks and months of a time zone.
package calendar
