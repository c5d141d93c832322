-- One test settles nearly every field.
case when not regexp_matches($value, '$awkward') then $value
     when regexp_matches($value, '$needs_quotes') then '"' || replace($guarded, '"', '""') || '"'
     else $guarded end
