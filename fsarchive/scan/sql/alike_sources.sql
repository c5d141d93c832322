select distinct source from $labelled
where inode_key in (select inode_key from $arrived) or copy_key in (select copy_key from $arrived)
