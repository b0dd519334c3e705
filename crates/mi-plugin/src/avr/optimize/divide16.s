; r25:r24 / r23:r22 => quotient r23:r22, remainder r25:r24. It changes r21, r26 and r27, and keeps r0 and T.
	clr r26
	clr r27
	ldi r21, 16
.if QUICK
	cp r25, r22
	cpc r1, r23
	brsh 1f
; The quotient's high byte is zero.
	mov r26, r25
	mov r25, r24
	clr r24
	ldi r21, 8
.endif
1:	lsl r24
	rol r25
	rol r26
	rol r27
	cp r26, r22
	cpc r27, r23
	brlo 2f
	sub r26, r22
	sbc r27, r23
	inc r24
2:	dec r21
	brne 1b
	movw r22, r24
	movw r24, r26
	ret
