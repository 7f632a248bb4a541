# Wrong: takes a run that reached its last line for a good one.
- *unconverged*) status=unconverged ;;
